//! `install` with no name, `--wake` and `--mcp`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::doctor::Home;
use crate::stand_in::Agent;

const ALL: [&str; 5] = ["claude", "codex", "gemini", "opencode", "pi"];
const PLUGINS: [&str; 2] =
    [".config/opencode/plugins/drift-guard.ts", ".pi/agent/extensions/drift-guard.ts"];
const HOOKS: [&str; 3] = [".claude/settings.json", ".codex/hooks.json", ".gemini/settings.json"];
const TOML: &str = ".codex/config.toml";

#[test]
fn with_no_name_it_connects_those_on_the_path() {
    Home::with(&[]).sh("drift-guard install").says(2, "no coding agent is on the PATH");
    let home = Home::with(&["codex", "gemini"]);
    let said = home.sh("drift-guard install --wake --mcp --dry-run").ok();
    assert_eq!(said.matches("Would ").count(), 4, "{said}");
    assert_eq!(fs::read_dir(home.0.path("")).unwrap().count(), 2);

    let said = home.sh("drift-guard install --wake --mcp").ok();
    assert!(said.contains("Gemini CLI cannot be woken") && said.contains("Mail wakes Codex"));
    assert!(home.read(HOOKS[1]).contains("--wake") && !home.read(HOOKS[2]).contains("--wake"));
    assert!(!home.read(TOML).contains("trust") && !home.read(HOOKS[2]).contains("trust"));
    assert_eq!(fs::metadata(home.0.path(TOML)).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!home.0.path(".claude").exists() && !home.0.path(".local").exists());
}

#[test]
fn waking_and_sending_stay_until_they_are_turned_off() {
    let home = Home::with(&ALL);
    let files = [&PLUGINS[..], &HOOKS, &[TOML, ".claude.json"]].concat();
    let with = |word: &str| {
        let has_word = |file: &&&str| home.0.path(file).exists() && home.read(file).contains(word);
        files.iter().filter(has_word).count()
    };
    for (flags, waking, sending) in
        [("--wake --mcp", 4, 5), ("", 4, 5), ("--no-wake", 0, 5), ("--wake --no-mcp", 4, 0)]
    {
        home.sh(&format!("drift-guard install --agent=me {flags}")).ok();
        let servers = ["\"mcp\",\"--agent=me\"", "\"mcp\", \"--agent=me\""].map(with);
        let wakers = ["me --wake", "me\",\"--wake"].map(with);
        assert_eq!([wakers, servers].map(|it| it[0] + it[1]), [waking, sending], "{flags}");
    }
    // Also for an agent that has been removed since.
    home.sh("drift-guard install --mcp").ok();
    fs::remove_file(home.0.path("bin/codex")).unwrap();
    home.sh("drift-guard install --uninstall").ok();
    assert_eq!(with("drift-guard"), 0);
}

#[test]
fn all_else_beside_the_mcp_server_stays_as_it_was_written() {
    let json = "{\n\t\"n\": 1e3,\n\n\t\"mcpServers\": {\n\t\t\"x\": {\"command\": \"x\"}\n\t}\n}\n";
    for (program, file, plain) in [
        ("claude", ".claude.json", json),
        ("gemini", HOOKS[2], json),
        ("codex", TOML, "# mine\nmodel = 'm'\n\n\n[mcp_servers.x] # too\ncommand = 'x'\n\n[z]\n"),
        ("codex", TOML, "mcp_servers = { x = { command = 'x' }}\n"),
        ("codex", TOML, "model = 'm'\n"),
    ] {
        for before in [plain.to_owned(), format!("\u{feff}{}", plain.replace('\n', "\r\n"))] {
            let home = Home::with(&[program]);
            home.write(file, &before);
            home.sh("drift-guard install --mcp").ok();
            let installed = home.read(file);
            let mut rest = installed.chars();
            assert!(before.chars().all(|c| rest.any(|other| other == c)), "{installed}");
            assert_eq!(installed.replace("\r\n", "").contains('\n'), !before.contains('\r'));

            assert!(home.sh("drift-guard install --mcp").ok().contains("server is already in"));
            home.sh("drift-guard install --uninstall --dry-run").ok();
            assert_eq!(home.read(file), installed);
            home.sh("drift-guard install --uninstall").ok();
            assert_eq!(home.read(file), before);
        }
    }
}

#[test]
fn a_server_that_the_user_has_edited_stays() {
    let home = Home::with(&["claude"]);
    let theirs = json!({"mcpServers": {"drift-guard": {"command": "uvx", "args": ["x", "mcp"]}}});
    home.write(".claude.json", theirs.to_string());
    home.sh("drift-guard install --mcp").says(0, "you have edited the MCP server");
    home.sh("drift-guard install --uninstall").ok();
    assert_eq!(serde_json::from_str::<Value>(&home.read(".claude.json")).unwrap(), theirs);
}

#[test]
fn a_bad_file_of_one_agent_stays_and_does_not_stop_the_others() {
    for (text, why) in [("\nkey = hunter2", "line 2"), ("mcp_servers = 1", "is not a table")] {
        let home = Home::with(&ALL);
        home.write(TOML, text);
        home.write(PLUGINS[0], "// mine");
        let ran = home.sh("drift-guard install --mcp");
        assert!(ran.stderr.contains(why) && !ran.stderr.contains("hunter2"), "{ran:?}");
        ran.says(1, "not done for codex, opencode");
        assert_eq!([home.read(TOML), home.read(PLUGINS[0])], [text, "// mine"]);
        assert!(home.read(PLUGINS[1]).contains("\"mcp\""));
    }
}

#[test]
fn a_hook_that_will_not_run_is_not_called_installed() {
    for (program, file, text, why) in [
        ("claude", HOOKS[0], r#"{"disableAllHooks": true}"#, "disableAllHooks"),
        ("claude", "api/.claude/settings.local.json", r#"{"disableAllHooks": true}"#, "local"),
        ("claude", HOOKS[0], "{\n// mine\n}", "a comment on line 2"),
        ("codex", HOOKS[1], "\u{feff}{}", "byte order mark"),
        ("codex", TOML, "features.hooks = false", "features.hooks"),
        ("gemini", HOOKS[2], r#"{"hooksConfig": {"enabled": false}}"#, "hooksConfig.enabled"),
    ] {
        let home = Home::with(&[program]);
        home.write(file, text);
        for flag in ["--dry-run", "", ""] {
            let said = home.sh(&format!("drift-guard install {flag}")).says(1, why);
            assert!(said.contains("cannot run yet") && !said.contains("Installed"), "{said}");
        }
    }
}

#[test]
fn the_send_line_has_the_name_that_this_directory_will_get() {
    let home = Home::with(&["claude"]);
    let _other = Agent::in_directory(&home.0, "pay/api", "a");
    assert!(home.sh("drift-guard install").ok().contains("/api 'main moved"));
}

#[test]
fn uninstall_leaves_no_empty_file() {
    let home = Home::with(&["claude", "codex", "gemini", "opencode", "pi"]);
    home.sh("drift-guard install --wake --mcp && drift-guard install --uninstall").ok();
    assert_eq!(home.0.shell("find .claude* .codex .gemini .config .pi -type f").ok(), "");
}
