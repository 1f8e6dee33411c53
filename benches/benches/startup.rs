//! A whole run of the command, from spawn to exit, beside a process that does nothing.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use drift_guard_benches::{Contest, Table, command};

const EMPTY: &str = "empty process (`true`)";

const REQUEST: &str = r#"{"model": "m", "messages": [
  {"role": "user", "content": "count the rows"},
  {"role": "assistant", "tool_calls": [{"id": "c1", "type": "function", "function": {"name": "sql", "arguments": "{}"}}]},
  {"role": "tool", "tool_call_id": "c1", "content": "3 rows"}]}"#;

const EVENT: &str = r#"{"session_id": "s", "cwd": "/work/api", "hook_event_name": "PostToolBatch",
  "tool_calls": [{"tool_name": "Bash", "tool_input": {"command": "ls"}, "tool_response": "a.txt"}]}"#;

/// Each case's name, arguments and stdin.
const CASES: &[(&str, &[&str], &str)] = &[
    ("`--version`", &["--version"], ""),
    ("`inject`, empty mailbox", &["inject", "coder"], REQUEST),
    ("`hook`, empty mailbox", &["hook", "claude-code"], EVENT),
];

fn main() {
    let (binary, nothing) = (command(), on_path("true"));
    // Not the system's temporary directory, which may be in memory.
    let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("a directory can be made");
    drift_guard_benches::run(|report| {
        let mut contest =
            Contest::new("start-up").with(EMPTY, runs(home.path(), &nothing, &[], ""));
        for (name, args, input) in CASES {
            contest = contest.with(*name, runs(home.path(), &binary, args, input));
        }
        let Some(timings) = report.time(contest) else { return };
        let mut table = Table::new(["process", "median ms", "against the empty process"]);
        for name in [EMPTY].into_iter().chain(CASES.iter().map(|(name, ..)| *name)) {
            let millis = format!("{:.2}", timings.nanos(name).median / 1e6);
            table.row([name.to_owned(), millis, timings.ratio(name, EMPTY).to_string()]);
        }
        report.table("start-up", &table);
    });
}

/// Times runs of `program`. Nothing else has the store open, so each run opens it cold.
fn runs(
    home: &Path,
    program: &Path,
    args: &[&str],
    input: &str,
) -> impl FnMut(u64) -> Duration + use<> {
    let stdin = tempfile::NamedTempFile::new_in(home).expect("a file can be made");
    fs::write(&stdin, input).expect("the input can be written");
    let mut command = Command::new(program);
    command.args(args).env_clear().env("HOME", home).current_dir(home).stdout(Stdio::null());
    let mut run_once = move || {
        command.stdin(File::open(&stdin).expect("the input can be read"));
        let start = Instant::now();
        let status = command.status().expect("the program starts");
        let elapsed = start.elapsed();
        assert!(status.success(), "{command:?} failed");
        elapsed
    };
    // The first run makes the store.
    run_once();
    move |count| (0..count).map(|_| run_once()).sum()
}

/// Found once, so that the search is not timed.
fn on_path(program: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path)
        .map(|directory| directory.join(program))
        .find(|file| file.is_file());
    found.unwrap_or_else(|| panic!("{program} is not on the PATH"))
}
