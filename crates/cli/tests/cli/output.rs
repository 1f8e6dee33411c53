//! What is never printed, and the help.

use std::net::TcpListener;

use crate::sandbox::{Ran, Sandbox};

#[test]
fn no_text_or_name_can_drive_the_terminal() {
    const CONTROLS: [char; 6] = ['\x1b', '\x07', '\r', '\u{9b}', '\u{202e}', '\u{2066}'];
    let sandbox = Sandbox::new();
    let text = format!("a{}b", String::from_iter(CONTROLS));
    let (agent, lookalike) = ("coder\u{202e}\u{2066}", "coder");
    sandbox.write("m", format!("{{\"{text}\": 1}}"));
    let commands: [&[&str]; 12] = [
        &["send", agent, &text, "--from", &text, "--id", &text],
        &["send", lookalike, "hi"],
        &["status"],
        &["status", "--json"],
        &["status", "--pending"],
        &["status", "--pending", "--json"],
        &["status", agent, "--clear"],
        &["wait", agent, "--timeout", "0"],
        &["send", &text, "hi"],
        &["send", "a", "--jsonl", "m"],
        &["send", "a", "--jsonl", &text],
        &[&text],
    ];
    for args in commands {
        let ran = sandbox.run(args);
        let shown = ran.stdout + &ran.stderr;
        assert!(!shown.is_empty() && !shown.contains(CONTROLS), "{args:?}: {shown:?}");
    }
}

#[test]
fn no_password_is_printed() {
    let sandbox = Sandbox::new();
    // It never answers, so that each command fails with the store's name.
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    for url in [
        format!("redis://me:hunter2@{address}?timeout=10ms"),
        format!("redis://:a long {} hunter2@{address}?timeout=10ms", "x".repeat(80)),
        format!("redsi://:hunter2@{address}"),
        format!("redis://{address}?password=hunter2"),
    ] {
        let misspelt = format!("--stor={url}");
        let commands: [&[&str]; 9] = [
            &["--help"],
            &["send", "--help"],
            &["status"],
            &["send", "a", "hi", "--store", &url],
            &[&url],
            &["status", &misspelt],
            &["status", &url],
            &["status", "--config", &url],
            &["wait", "a", "--timeout", &url],
        ];
        for args in commands {
            let ran = Ran::of(sandbox.command(args).env("DRIFT_GUARD_STORE", &url));
            let shown = ran.stdout + &ran.stderr;
            assert!(!shown.is_empty() && !shown.contains("hunter2"), "{args:?}: {shown}");
        }
    }
}

#[test]
fn every_subcommand_has_its_summary_and_examples() {
    let sandbox = Sandbox::new();
    let help = sandbox.run(&["--help"]).ok();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    // A long summary goes on in the next line, further indented.
    let listed = listed.filter(|line| !line.starts_with("   "));
    let names: Vec<_> = listed.map_while(|line| line.split_whitespace().next()).collect();
    assert!(names.contains(&"send"), "{help}");
    for name in names.into_iter().filter(|name| *name != "help") {
        let own = sandbox.run(&[name, "--help"]).ok();
        assert!(help.contains(&own[..20]) && own.contains("Examples:"), "{own}");
    }
}

#[test]
fn bash_completes_a_flag() {
    let script = "source <(drift-guard completions bash)
        COMP_WORDS=(drift-guard send --urg) COMP_CWORD=2
        $(complete -p drift-guard | sed 's/.*-F \\([^ ]*\\).*/\\1/') drift-guard --urg send
        echo ${COMPREPLY[@]}";
    assert_eq!(Ran::of(Sandbox::new().program("bash").args(["-c", script])).ok(), "--urgent\n");
}

#[test]
fn only_a_hook_hides_its_usage_error_from_the_exit_code() {
    let sandbox = Sandbox::new();
    sandbox.run(&["send", "hook", "--bogus"]).says(2, "--bogus");
    sandbox.run(&["--store", "hook", "send"]).says(2, "<AGENT>");
}
