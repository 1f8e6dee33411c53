//! `doctor`, on a throwaway home. That the real programs agree is tested in tests/coding-agents.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::Duration;

use drift_guard_core::Message;
use serde_json::{Value, json};

use crate::damage::{ROOT, flip_a_bit};
use crate::sandbox::{BINARY, Ran, Sandbox, eventually};
use crate::stand_in::{Agent, send};

/// A home whose `PATH` has only drift-guard, and stand-ins for the agents that a test adds.
pub struct Home(pub Sandbox);

impl Home {
    pub fn with(programs: &[&str]) -> Self {
        let home = Self(Sandbox::new());
        programs.iter().for_each(|name| home.script(&format!("bin/{name}"), "exit 9"));
        home.write("api/.git/HEAD", "");
        fs::create_dir_all(home.0.path("bin")).unwrap();
        symlink(BINARY, home.0.path("bin/drift-guard")).unwrap();
        home
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.0.path(name).parent().unwrap()).unwrap();
        self.0.write(name, contents);
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path(name)).unwrap()
    }

    fn script(&self, name: &str, body: &str) {
        self.write(name, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.0.path(name), Permissions::from_mode(0o755)).unwrap();
    }

    fn replace(&self, name: &str, old: &str, new: &str) {
        assert!(self.read(name).contains(old), "{}", self.read(name));
        self.write(name, self.read(name).replace(old, new));
    }

    /// Runs a line of shell in the project `api`.
    pub fn sh(&self, line: &str) -> Ran {
        let mut shell = self.0.program("/bin/sh");
        shell.env("PATH", self.0.path("bin")).current_dir(self.0.path("api"));
        Ran::of(shell.args(["-c", line]))
    }

    /// What `line` finds, which ends with a `doctor`.
    fn findings(&self, line: &str, level: &str) -> Vec<Value> {
        let ran = self.sh(&format!("{line} --json"));
        let report: Value = serde_json::from_str(&ran.stdout).expect(&ran.stderr);
        let all = report["findings"].as_array().unwrap().iter();
        let problems: Vec<_> = all.clone().filter(|it| it["level"] == "problem").collect();
        assert_eq!(report["problems"], problems.len());
        assert_eq!(ran.code, Some(i32::from(!problems.is_empty())), "{ran:?}");
        assert!(problems.iter().all(|it| it["cure"].is_string()), "{ran:?}");
        all.filter(|it| it["level"] == level).cloned().collect()
    }

    #[track_caller]
    fn is_well(&self, line: &str) {
        assert_eq!(self.findings(line, "problem"), [] as [Value; 0]);
    }

    /// Asserts that the first problem has that cause, and returns its cure.
    #[track_caller]
    fn problem(&self, line: &str, cause: &str) -> String {
        let problems = self.findings(line, "problem");
        let first = problems.first().filter(|it| it["cause"].as_str().unwrap().contains(cause));
        first.unwrap_or_else(|| panic!("{cause}: {problems:#?}"))["cure"].as_str().unwrap().into()
    }

    #[track_caller]
    fn note(&self, line: &str, cause: &str) -> Option<String> {
        let notes = self.findings(line, "note");
        let note = notes.iter().find(|it| it["cause"].as_str().unwrap().contains(cause));
        note.unwrap_or_else(|| panic!("{cause}: {notes:#?}"))["cure"].as_str().map(String::from)
    }

    /// Runs the command in a cure.
    fn follow(&self, cure: &str) -> String {
        self.sh(cure.split('`').nth(1).expect(cure)).ok()
    }

    #[track_caller]
    fn cure(&self, line: &str, cause: &str) {
        self.follow(&self.problem(line, cause));
        self.is_well(line);
    }
}

const DOCTOR: &str = "drift-guard doctor";
const CLAUDE: &str = ".claude/settings.json";

fn with_claude(flags: &str) -> Home {
    let home = Home::with(&["claude"]);
    home.sh(&format!("drift-guard install {flags}")).ok();
    home
}

#[test]
fn a_missing_hook_is_a_problem_for_an_agent_that_is_meant() {
    Home::with(&[]).problem(DOCTOR, "no coding agent is on the PATH");
    let home = Home::with(&["claude", "opencode", "pi"]);
    assert_eq!(home.findings(DOCTOR, "problem").len(), 3);
    home.cure(DOCTOR, "it has no hook");
    home.note(DOCTOR, "it has no hook");
    for name in ["opencode", "pi"] {
        home.cure(&format!("{DOCTOR} {name}"), "it has no hook");
    }
    home.replace(".pi/agent/extensions/drift-guard.ts", "import ", "import  ");
    home.cure(DOCTOR, "not the plugin of this release");
    home.replace(CLAUDE, "PostToolBatch", "Other");
    home.cure(DOCTOR, "no hook at PostToolBatch");
    assert!(!home.0.path(".local").exists());
}

#[test]
fn a_cure_keeps_the_hooks_flags_and_scope() {
    let home = with_claude("--scope project --agent \"it's\" --wake --mcp");
    let (file, mcp) = ("api/.claude/settings.json", "api/.mcp.json");
    let before = [home.read(file), home.read(mcp)];
    for file in [file, mcp] {
        home.replace(file, "/bin/drift-guard", "/gone/drift-guard");
        home.cure(DOCTOR, "/gone/drift-guard, which is gone");
    }
    assert_eq!([home.read(file), home.read(mcp)], before);
}

#[test]
fn a_hook_that_was_moved_or_edited_counts_and_is_cured_by_hand() {
    let (home, local) = (with_claude(""), "api/.claude/settings.local.json");
    home.write(local, home.read(CLAUDE).replace(home.0.path("").to_str().unwrap(), "~/"));
    home.write(CLAUDE, "{}");
    home.is_well(DOCTOR);
    home.replace(local, "~/bin/", "DRIFT_GUARD_STORE=/x.db ~/bin/");
    let cure = home.problem(DOCTOR, "another store: /x.db");
    assert!(cure.contains("take the command that you have edited out of"), "{cure}");
    home.write(local, "{}");
    home.follow(&cure);
    home.is_well(DOCTOR);
    home.problem("DRIFT_GUARD_AGENT='a\tb' drift-guard doctor", "control character");
}

#[test]
fn an_older_or_broken_program_is_found_and_a_projects_own_is_not_run() {
    for (script, cause) in [
        ("echo drift-guard 0.1.0", Some("an older release")),
        ("exit 1", Some("does not work")),
        (&format!("exec {BINARY} \"$@\""), None),
    ] {
        let home = with_claude("");
        home.script("other/drift-guard", script);
        home.replace(CLAUDE, "/bin/drift-guard", "/other/drift-guard");
        cause.map_or_else(|| home.is_well(DOCTOR), |cause| home.cure(DOCTOR, cause));
    }
    let home = with_claude("--scope project");
    home.script("api/drift-guard", ": > $HOME/ran");
    home.replace("api/.claude/settings.json", "/bin/drift-guard", "/api/drift-guard");
    home.note(DOCTOR, "was not checked");
    assert!(!home.0.path("ran").exists());
}

#[test]
fn another_store_is_found_wherever_it_is_named() {
    let home = with_claude("--store other.db --mcp");
    home.is_well("drift-guard doctor --store 'sqlite://other.db?timeout=1s'");
    home.is_well("DRIFT_GUARD_STORE=other.db drift-guard doctor");
    home.cure("drift-guard doctor --store third.db", "hook uses another store");
    home.cure(DOCTOR, "third.db");
    home.replace(".claude.json", "\"mcp\"", "\"mcp\", \"--store=/x.db\"");
    home.cure(DOCTOR, "MCP server uses another store: /x.db");

    let secret = json!({"env": {"DRIFT_GUARD_STORE": "redis://:hunter2@127.0.0.1:1"}});
    home.write("api/.claude/settings.local.json", secret.to_string());
    assert!(home.problem(DOCTOR, "redis://***@127.0.0.1:1").contains("\"env\""));
    assert!(!format!("{:?}", home.sh(DOCTOR)).contains("hunter2"));
}

#[test]
fn an_agent_that_was_started_without_the_variable_is_found() {
    let home = with_claude("");
    let _agent = Agent::in_directory(&home.0, "api", "a");
    home.is_well(DOCTOR);
    home.problem("DRIFT_GUARD_STORE=other.db drift-guard doctor", "\"api\", but on another store");
}

#[test]
fn a_bad_file_is_named_with_its_line() {
    for (file, text, cause) in [
        ("api/drift-guard.toml", &b"\nmax_mesages = 9"[..], "drift-guard.toml:2"),
        (CLAUDE, b"{\n\"a\": 1\n\"b\": 2}", "line 2"),
        (CLAUDE, b"\xff\xfe{\0}\0", "not UTF-8"),
        (CLAUDE, b"[]", "JSON object"),
        (".claude.json", b"{\n\n,", "line 3"),
        (".codex/hooks.json", b"\xef\xbb\xbf{}", "byte order mark"),
        (".codex/hooks.json", br#"{"hook": {}}"#, "\"hook\" is unknown"),
        (".codex/config.toml", b"\nkey = hunter2", "line 2"),
    ] {
        let home = Home::with(&["claude", "codex"]);
        home.sh("drift-guard install claude-code").ok();
        home.write(file, text);
        fs::create_dir(home.0.path("api/src")).unwrap();
        home.problem("cd src; drift-guard doctor", cause);
        assert_eq!(home.findings(DOCTOR, "problem").len(), 1, "{cause}");
        assert!(!home.sh(DOCTOR).says(1, "found 1 problem").contains("hunter2"));
    }
}

#[test]
fn settings_as_windows_saves_them_read_like_clean_ones() {
    let home = with_claude("--wake --mcp");
    let clean = home.sh(DOCTOR).ok();
    for file in [CLAUDE, ".claude.json"] {
        home.write(file, format!("\u{feff}\r\n{}", home.read(file).replace('\n', "\r\n\r\n")));
    }
    assert_eq!(home.sh(DOCTOR).ok(), clean);
}

#[test]
fn the_first_releases_hooks_work_and_are_upgraded() {
    let home = Home::with(&["gemini"]);
    let groups =
        json!([{"hooks": [{"type": "command", "command": format!("{BINARY} hook gemini")}]}]);
    let events =
        ["SessionStart", "BeforeAgent", "AfterTool", "AfterAgent", "SessionEnd", "BeforeTool"];
    let hooks = Value::from_iter(events.map(|event| (event, groups.clone())));
    home.write(".gemini/settings.json", json!({"hooks": hooks}).to_string());
    home.is_well("GEMINI_CLI_TRUST_WORKSPACE=true drift-guard doctor");
    home.cure("GEMINI_CLI_TRUST_WORKSPACE=true GITHUB_SHA=1 drift-guard doctor", "GITHUB_SHA");
    assert_eq!(home.read(".gemini/settings.json").matches("hook gemini").count(), events.len());
}

#[test]
fn a_damaged_mailbox_is_found_by_name_or_not() {
    let home = with_claude("");
    for (name, line) in [("api", DOCTOR), ("-web", DOCTOR), ("web", "drift-guard doctor web")] {
        home.0.mailbox(name).send(Message::new("ci", "still here")).unwrap();
        flip_a_bit(&home.0, name, ROOT);
        assert!(home.follow(&home.problem(line, "damaged")).contains("still here"));
        home.is_well(DOCTOR);
    }
    home.0.mailbox("api").close().unwrap();
    home.cure(DOCTOR, "closed");
}

#[test]
fn a_mailbox_is_examined_where_its_agent_runs() {
    let home = with_claude("");
    let _agent = Agent::in_directory(&home.0, "website", "a");
    home.write("website/.claude/settings.json", r#"{"disableAllHooks": true}"#);
    send(&home.0, "websight", "hello");
    home.note(DOCTOR, "no agent has had this name; did you mean \"website\"?");
    home.problem("drift-guard doctor websight", "did you mean \"website\"?");
    home.problem("drift-guard doctor website", "disableAllHooks");
    home.is_well("drift-guard doctor api");
    assert!(
        !home.sh("drift-guard doctor redis://:hunter2@h").says(2, "is a URL").contains("hunter2")
    );
}

#[test]
fn it_says_why_an_agent_is_not_woken() {
    let home = Home::with(&["claude", "gemini"]);
    home.sh("drift-guard install").ok();
    assert_eq!(home.note(DOCTOR, "Gemini CLI cannot be woken"), None);
    home.follow(&home.note(DOCTOR, "no tools to send mail").unwrap());
    let mut agent = Agent::in_directory(&home.0, "api", "a");
    home.follow(&home.note(DOCTOR, "waking is off").unwrap());
    home.note(DOCTOR, "started while waking was off");
    agent.command += " --wake";
    agent.event("UserPromptSubmit", json!({"prompt": "go"}));
    home.note(DOCTOR, "nothing waits to wake it");

    let error = Some("no such thread".to_owned());
    let waker = drift_guard_core::Waker { pid: 0, instance: String::new(), has_fired: true, error };
    let failed = home.0.mailbox("api").update_presence(|known| {
        let mut agent = known?.clone();
        agent.waker = Some(waker.clone());
        Some(agent)
    });
    failed.unwrap();
    home.problem(DOCTOR, "the last wake failed: no such thread");
    agent.event("UserPromptSubmit", json!({"prompt": "go on"}));
    home.is_well(DOCTOR);

    home.write("api/drift-guard.toml", "wake_idle = 'off'");
    home.note(DOCTOR, "the policy file turns waking off");
    home.write("api/drift-guard.toml", "wake_idle = 'all'");
    home.sh("drift-guard install claude-code --no-wake").ok();
    home.cure(DOCTOR, "the hook that waits is missing");
}

#[test]
fn the_store_stays_byte_for_byte_even_with_expired_mail_or_the_first_format() {
    let home = with_claude("");
    let mailbox = home.0.mailbox("api");
    mailbox.send(Message::new("ci", "kept")).unwrap();
    mailbox.send(Message::new("ci", "brief").with_ttl(Duration::from_millis(1))).unwrap();
    eventually("it has expired", || mailbox.look().unwrap().pending == 1);
    drop(mailbox);
    let first_format = include_bytes!("../../../store/tests/fixtures/v1.db").to_vec();
    for before in [fs::read(home.0.store()).unwrap(), first_format, Vec::new()] {
        fs::write(home.0.store(), &before).unwrap();
        assert!(home.sh(DOCTOR).stdout.starts_with("ok      store"));
        assert!(fs::read(home.0.store()).unwrap() == before);
        assert_eq!(fs::read_dir(home.0.store().parent().unwrap()).unwrap().count(), 1);
    }
}

#[test]
fn a_store_that_cannot_be_used_does_not_hide_the_rest() {
    let home = with_claude("");
    home.write("api/text", "not a store, though long enough to pass for the header of one");
    home.write("api/.claude/settings.json", r#"{"disableAllHooks": true}"#);
    for (store, cause) in [
        ("text", "not a drift-guard store"),
        ("text/db", "cannot be opened"),
        ("reds://h", "scheme"),
    ] {
        let line = format!("DRIFT_GUARD_STORE={store} drift-guard doctor");
        home.problem(&line, cause);
        assert_eq!(home.findings(&line, "problem").len(), 2);
    }
}

#[test]
fn text_from_a_file_stays_text() {
    let home = with_claude("");
    home.replace(CLAUDE, "/bin/drift-guard", r"/\u001b[2J/drift-guard");
    let said = home.sh(DOCTOR).says(1, "found 1 problem");
    assert!(said.contains(r"/\u{1b}[2J/") && !said.contains('\x1b'), "{said}");
}

#[cfg(all(feature = "redis-tests", feature = "postgres-tests"))]
mod servers {
    use drift_guard_testkit::{PostgresServer, RedisServer};

    use super::*;

    #[test]
    fn a_server_that_is_down_is_named_without_its_password() {
        let (home, mut server) = (with_claude(""), RedisServer::start(&[]));
        let url = server.url().replace("://", "://default:hunter2@");
        let line = format!("DRIFT_GUARD_STORE='{url}' drift-guard doctor");
        home.is_well(&line);
        assert_eq!(server.run::<usize>("DBSIZE"), 0);
        let store = drift_guard_store::open(&url).unwrap();
        let mailbox = drift_guard_core::Mailbox::builder().store(store).open("api").unwrap();
        mailbox.close().unwrap();
        let cure =
            home.problem(&format!("drift-guard doctor --store '{url}' api"), "another store");
        assert!(cure.contains("start it with DRIFT_GUARD_STORE"), "{cure}");
        let said = home.sh(&format!("drift-guard doctor --store '{url}' api")).stdout;
        assert!(
            said.contains("--remove --store='redis://***@") && !said.contains("hunter2"),
            "{said}"
        );
        server.run::<()>("FLUSHALL");
        server.kill();
        assert!(home.problem(&line, "***@").contains("running again"));
        assert!(!format!("{:?}", home.sh(&line)).contains("hunter2"));
        server.restart();
        home.is_well(&line);
    }

    #[test]
    fn no_schema_is_made() {
        let (home, server) = (with_claude(""), PostgresServer::start(&[]));
        let store = format!("DRIFT_GUARD_STORE='{}' drift-guard", server.url());
        assert!(home.sh(&format!("{store} doctor")).ok().contains("the first use will make it"));
        assert_eq!(server.run("SELECT count(*) FROM pg_tables WHERE tablename ~ 'drift'"), ["0"]);
        let said = home.sh(&format!("{store} send api hello && {store} doctor")).ok();
        assert!(said.contains("1 pending"), "{said}");
    }
}

#[test]
fn pis_plugin_may_be_turned_off_and_opencodes_settings_may_not_parse() {
    let home = Home::with(&["pi", "opencode"]);
    let said = home.sh("drift-guard install --wake --mcp").ok();
    assert!(said.contains("OpenCode when it is idle, once you give it a first prompt"), "{said}");
    home.write(".pi/agent/settings.json", r#"{"extensions": ["-extensions/drift-guard.ts"]}"#);
    home.problem(DOCTOR, "turns the plugin off");
    home.sh("drift-guard install pi").says(1, "turns the plugin off");
    home.write(".pi/agent/settings.json", r#"{"extensions": ["-extensions/other.ts"]}"#);

    for file in [".config/opencode/opencode.json", "api/opencode.jsonc"] {
        home.write(file, "{bad");
        home.problem(DOCTOR, &format!("{file} cannot be used"));
        for sound in ["{\"a\": {env:A}}", "// mine\n{\"a\": 1,}"] {
            home.write(file, sound);
            home.is_well(DOCTOR);
        }
    }
}

#[test]
fn one_files_fault_is_one_problem() {
    let home = Home::with(&["pi"]);
    home.sh("drift-guard install --mcp --store other.db").ok();
    assert_eq!(home.findings(DOCTOR, "problem").len(), 1);
    home.cure(DOCTOR, "another store");
}

#[test]
fn answers_that_wait_for_a_person_are_not_stray_mail() {
    let home = with_claude("");
    home.sh("drift-guard ask api 'so?' --from ana --timeout 0; drift-guard reply api 1 yes").ok();
    assert!(!home.sh(DOCTOR).ok().contains("mailbox ana"));
    send(&home.0, "ana", "hello");
    home.note(DOCTOR, "no agent has had this name");
}

#[test]
fn an_agent_that_was_started_below_a_worktrees_root_is_suggested() {
    let home = with_claude("");
    let _agent = Agent::in_directory(&home.0, "api/src", "a");
    home.sh("drift-guard send api hello").says(0, "did you mean \"src\", which runs in");
    home.note(DOCTOR, "did you mean \"src\"");
}
