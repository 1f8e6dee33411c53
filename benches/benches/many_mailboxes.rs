//! Whole runs of the command on a store of 100,000 mailboxes, against one of 100.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use drift_guard_benches::{Contest, Report, Table, command, message, sized};
use drift_guard_core::{Mailbox, MailboxBuilder, Presence, Registry};
use tempfile::TempDir;

const FEW: &str = "100";
const MANY: &str = "100,000";
/// Close to many other names, so that the hint has work to do.
const NEW_NAME: &str = "thread-00005x";
const PROJECT: &str = "api";

struct Case {
    name: &'static str,
    args: &'static [&'static str],
    input: &'static str,
    /// The mailbox that a run makes. It is removed, so that the next run finds none.
    makes: Option<&'static str>,
}

const CASES: [Case; 3] = [
    Case {
        name: "`send` to a new name",
        args: &["send", NEW_NAME, "hello", "--from", "pm"],
        input: "",
        makes: Some(NEW_NAME),
    },
    Case {
        name: "a resumed `hook`",
        args: &["hook", "claude-code"],
        input: r#"{"hook_event_name": "SessionStart", "source": "resume", "session_id": "s",
            "cwd": "/work/api"}"#,
        makes: Some(PROJECT),
    },
    Case {
        name: "`status --limit 50`",
        args: &["status", "--limit", "50", "--after", "thread-000040"],
        input: "",
        makes: None,
    },
];

fn main() {
    let binary = command();
    // Not the system's temporary directory, which may be in memory.
    let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("a directory can be made");
    let bench = Bench { binary: &binary, home };
    drift_guard_benches::run(|report| {
        let mut table = Table::new(["store", "command", "ms with 100", "with 100,000 ÷ with 100"]);
        let files = tempfile::tempdir_in(&bench.home).expect("a directory can be made");
        let file = |name| format!("{}/{name}.db", files.path().display());
        bench.compare(report, &mut table, "SQLite", ["few", "many"].map(file));
        #[cfg(feature = "redis")]
        {
            let servers = [(); 2].map(|()| drift_guard_testkit::RedisServer::start(&[]));
            bench.compare(report, &mut table, "Redis", servers.each_ref().map(|it| it.url()));
        }
        #[cfg(feature = "postgres")]
        {
            // Filling a store is quicker without `fsync`.
            let servers =
                [(); 2].map(|()| drift_guard_testkit::PostgresServer::start(&["fsync = off"]));
            bench.compare(report, &mut table, "Postgres", servers.each_ref().map(|it| it.url()));
        }
        report.table("many-mailboxes", &table);
    });
}

struct Bench<'a> {
    binary: &'a Path,
    home: TempDir,
}

impl Bench<'_> {
    fn compare(&self, report: &mut Report, table: &mut Table, store: &str, urls: [String; 2]) {
        let [few, many] = &urls;
        fill(few, sized(100, 10));
        fill(many, sized(100_000, 20));
        for case in &CASES {
            let contest = Contest::new(format!("{store}, {}", case.name))
                .with(FEW, |count| (0..count).map(|_| self.time(case, few)).sum())
                .with(MANY, |count| (0..count).map(|_| self.time(case, many)).sum());
            if let Some(timings) = report.time(contest) {
                let millis = format!("{:.1}", timings.nanos(FEW).median / 1e6);
                table.row([store, case.name, &millis, &timings.ratio(MANY, FEW).to_string()]);
            }
        }
    }

    fn time(&self, case: &Case, url: &str) -> Duration {
        let input = self.home.path().join("input");
        fs::write(&input, case.input).expect("the input can be written");
        let mut command = Command::new(self.binary);
        command.args(case.args).args(["--store", url]).env_clear().current_dir(&self.home);
        command.stdin(File::open(input).expect("the input can be read")).stdout(Stdio::null());
        let start = Instant::now();
        let output = command.output().expect("the command starts");
        let elapsed = start.elapsed();

        assert!(output.status.success(), "{output:?}");
        if let Some(name) = case.makes {
            let registry = Registry::with_builder(builder(url), 1).expect("the bound is valid");
            // A hook exits with 0 even if it fails.
            assert!(registry.get(name).and_then(|it| it.exists()).is_ok_and(|it| it), "{output:?}");
            registry.end(name).expect("the store is up");
        }
        elapsed
    }
}

fn builder(url: &str) -> MailboxBuilder {
    Mailbox::builder().store(drift_guard_store::open(url).expect("the location is valid"))
}

/// Half of the mailboxes hold a message, and half have been read by a coding agent.
fn fill(url: &str, count: usize) {
    let builder = builder(url);
    for n in 0..count {
        let mailbox = builder.open(&format!("thread-{n:06}")).expect("the name is valid");
        let mut reader = Presence::new("codex", n as u32 + 1);
        reader.session = Some(format!("session-{n}"));
        let made = match n % 2 {
            0 => mailbox.send(message("pm")).map(drop),
            _ => mailbox.update_presence(|_| Some(reader.clone())).map(drop),
        };
        made.expect("the store is up");
    }
}
