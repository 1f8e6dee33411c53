//! `install`, on the settings of a throwaway home.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::sandbox::{BINARY, Ran, Sandbox};

const SETTINGS: &str = ".gemini/settings.json";

fn with_settings(contents: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path(".gemini")).unwrap();
    sandbox.write(SETTINGS, contents);
    sandbox
}

fn read(sandbox: &Sandbox, file: &str) -> String {
    fs::read_to_string(sandbox.path(file)).unwrap()
}

fn hooks(sandbox: &Sandbox, file: &str) -> Value {
    serde_json::from_str::<Value>(&read(sandbox, file)).unwrap()["hooks"].take()
}

/// `handler`, as it is for Gemini CLI.
fn with_variables(mut handler: Value) -> Value {
    for name in ["DRIFT_GUARD_STORE", "DRIFT_GUARD_AGENT", "DRIFT_GUARD_CONFIG", "XDG_STATE_HOME"] {
        handler["env"][name] = format!("${{{name}:-}}").into();
    }
    handler
}

#[test]
fn each_agent_and_scope_has_its_file() {
    for (program, variable, file, moved) in [
        ("claude-code", "CLAUDE_CONFIG_DIR", ".claude/settings.json", "moved/settings.json"),
        ("codex", "CODEX_HOME", ".codex/hooks.json", "moved/hooks.json"),
        ("gemini", "GEMINI_CLI_HOME", SETTINGS, "moved/.gemini/settings.json"),
    ] {
        let sandbox = Sandbox::new();
        let install = format!("drift-guard install {program}");
        let said = sandbox.shell(&format!("{install} --dry-run")).ok();
        assert!(said.starts_with("Would install in") && said.contains(file), "{said}");
        assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 0);

        let script = format!(
            "{install} && {variable}=$HOME/moved {install} && mkdir p && cd p && {install} --scope project"
        );
        assert_eq!(sandbox.shell(&script).ok().contains("approve"), program == "codex");
        let command = format!("{BINARY} hook {program}");
        let handler = json!({"type": "command", "command": command});
        let handler = if program == "gemini" { with_variables(handler) } else { handler };
        let expected = json!([{"hooks": [handler]}]);
        for file in [file, moved, &format!("p/{file}")] {
            assert_eq!(hooks(&sandbox, file)["SessionStart"], expected);
        }
    }
}

#[test]
fn all_else_stays_as_it_was_written() {
    let plain = r#"{
	// my settings
	"z": 1e3,
	"hooks": {
		"AfterTool": [
			{"matcher": "x", "hooks": [{"type": "command", "command": "echo drift-guard hook gemini"}]} /* mine */
		],
		"Other": []
	},
	"a": ["\u00e9", 12345678901234567890123]
}
"#;
    for before in [plain.to_owned(), format!("\u{feff}{}", plain.replace('\n', "\r\n"))] {
        let sandbox = with_settings(&before);
        sandbox.run(&["install", "gemini"]).ok();
        let installed = read(&sandbox, SETTINGS);
        assert_eq!(installed.matches(BINARY).count(), 6, "{installed}");
        let mut rest = installed.chars();
        assert!(before.chars().all(|c| rest.any(|other| other == c)), "{installed}");
        assert_eq!(installed.replace("\r\n", "").contains('\n'), !before.contains('\r'));

        assert!(sandbox.run(&["install", "gemini"]).ok().starts_with("Already in"));
        sandbox.run(&["install", "gemini", "--uninstall", "--dry-run"]).ok();
        assert_eq!(read(&sandbox, SETTINGS), installed);
        sandbox.run(&["install", "gemini", "--uninstall"]).ok();
        assert_eq!(read(&sandbox, SETTINGS), before);
        assert!(sandbox.run(&["install", "gemini", "--uninstall"]).ok().starts_with("No hook in"));
    }
}

#[test]
fn an_earlier_hook_is_updated_in_place() {
    let ours = |program| json!({"command": format!("{program} hook gemini"), "timeout": 5});
    let theirs = json!({"command": "lint"});
    let groups = json!([{"hooks": [ours("'/old place/drift-guard'"), theirs]}, {"hooks": [ours("drift-guard")]}]);
    let sandbox = with_settings(json!({"hooks": {"AfterTool": groups}}).to_string());
    sandbox.run(&["install", "gemini"]).ok();
    let updated = with_variables(ours(BINARY));
    assert_eq!(hooks(&sandbox, SETTINGS)["AfterTool"], json!([{"hooks": [updated, theirs]}]));
    sandbox.run(&["install", "gemini", "--uninstall"]).ok();
    assert_eq!(hooks(&sandbox, SETTINGS), json!({"AfterTool": [{"hooks": [theirs]}]}));
}

#[test]
fn the_first_releases_settings_gain_the_events_of_subagents() {
    let sandbox = Sandbox::new();
    let command = format!("{BINARY} hook codex");
    let groups = json!([{"hooks": [{"type": "command", "command": command}]}]);
    let released = ["SessionStart", "UserPromptSubmit", "PostToolUse", "Stop", "SessionEnd"];
    let settings =
        |events: &[&str]| Value::from_iter(events.iter().map(|event| (*event, groups.clone())));
    fs::create_dir(sandbox.path(".codex")).unwrap();
    sandbox.write(".codex/hooks.json", json!({"hooks": settings(&released)}).to_string());
    sandbox.run(&["install", "codex"]).ok();
    let current = [&released[..], &["SubagentStart", "SubagentStop"]].concat();
    assert_eq!(hooks(&sandbox, ".codex/hooks.json"), settings(&current));
}

#[test]
fn empty_settings_and_repeated_keys_read_as_the_agent_reads_them() {
    for before in ["", "\n\n", "{}", r#"{"hooks": {"Old": []}, "hooks": {}}"#] {
        let sandbox = with_settings(before);
        sandbox.run(&["install", "gemini"]).ok();
        assert_eq!(hooks(&sandbox, SETTINGS)["BeforeTool"][0]["matcher"], "invoke_agent");
    }
}

#[test]
fn settings_that_make_no_sense_are_left_alone() {
    let deep = "[".repeat(100_000);
    for (before, why) in [
        (&b"{\n\"a\": 1\n\"b\": 2}"[..], "line "),
        (b"[]", "JSON object"),
        (br#"{"hooks": []}"#, "\"hooks\" is not an object"),
        (br#"{"hooks": {"AfterAgent": {}}}"#, "\"hooks.AfterAgent\" is not a list"),
        (b"\xff\xfe{\0}\0", "not UTF-8"),
        (deep.as_bytes(), "nesting"),
    ] {
        let sandbox = with_settings(before);
        sandbox.run(&["install", "gemini"]).says(2, why);
        assert_eq!(fs::read(sandbox.path(SETTINGS)).unwrap(), before);
    }
}

#[test]
fn a_link_stays_a_link_and_permissions_stay() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path(".gemini")).unwrap();
    symlink("../dotfile", sandbox.path(SETTINGS)).unwrap();
    sandbox.run(&["install", "gemini"]).ok();
    let chmod = |mode| fs::set_permissions(sandbox.path("dotfile"), Permissions::from_mode(mode));
    chmod(0o640).unwrap();
    sandbox.run(&["install", "gemini", "--agent", "renamed"]).ok();
    assert!(sandbox.path(SETTINGS).is_symlink() && read(&sandbox, "dotfile").contains("renamed"));
    assert_eq!(fs::metadata(sandbox.path("dotfile")).unwrap().permissions().mode() & 0o777, 0o640);
    chmod(0o444).unwrap();
    sandbox.run(&["install", "gemini"]).says(1, "not a writable file");
}

#[test]
fn the_hook_and_the_send_line_meet_whatever_the_path_and_directory() {
    for flags in [
        "",
        "--store 'my mail.db' --config ../policy.toml",
        "--store 'sqlite://a%3Fb.db?timeout=1m' --agent=\"-it's \\$HOME\"",
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("policy.toml", "tag = true");
        let install = format!(
            "mkdir 'my project' && cd my* && ln -s {BINARY} . && ./drift-guard install codex {flags}"
        );
        let said = sandbox.shell(&install).ok();
        sandbox.shell(said.lines().find(|line| line.contains("rebase first")).unwrap()).ok();

        let command =
            &hooks(&sandbox, ".codex/hooks.json")["PostToolUse"][0]["hooks"][0]["command"];
        let event = json!({"hook_event_name": "PostToolUse", "cwd": sandbox.path("my project")});
        let script = format!("cd /; echo '{event}' | {}", command.as_str().unwrap());
        let answer = Ran::of(sandbox.program("/bin/sh").env("PATH", "").args(["-c", &script])).ok();
        assert!(answer.contains("main moved, rebase first"), "{flags}: {answer}");
        assert_eq!(answer.contains("tag="), flags.contains("--config"));
    }
}

#[test]
fn a_password_is_neither_written_nor_printed() {
    let (sandbox, store) = (Sandbox::new(), "redis://:hunter2@mail.invalid");
    let refused = sandbox.run(&["install", "codex", "--scope", "project", "--store", store]);
    assert!(!refused.stderr.contains("hunter2"));
    assert_eq!(refused.says(2, "DRIFT_GUARD_STORE"), "");
    assert!(!sandbox.path(".codex").exists());

    let ran = Ran::of(sandbox.command(&["install", "codex"]).env("DRIFT_GUARD_STORE", store));
    assert!(!format!("{ran:?}{}", read(&sandbox, ".codex/hooks.json")).contains("hunter2"));
    ran.says(0, "same DRIFT_GUARD_STORE");
}

#[test]
fn a_hook_that_the_user_has_edited_stays_and_is_not_doubled() {
    for command in
        ["drift-guard hook gemini --leftover wake && say done", "A=b drift-guard hook gemini"]
    {
        let groups = json!([{"hooks": [{"command": command}]}]);
        let sandbox = with_settings(json!({"hooks": {"AfterAgent": groups}}).to_string());
        for args in [&["install", "gemini"][..], &["install", "gemini", "--uninstall"]] {
            sandbox.run(args).says(0, "edited the hook at AfterAgent");
            assert_eq!(hooks(&sandbox, SETTINGS)["AfterAgent"], groups);
        }
    }
}
