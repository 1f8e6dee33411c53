//! `broadcast`.

use std::fs;

use serde_json::json;

use crate::sandbox::{Ran, Sandbox};
use crate::stand_in::{Agent, send};

#[test]
fn by_default_it_reaches_the_live_agents_of_this_repository() {
    let sandbox = Sandbox::new();
    // As `git init` and `git worktree add` leave them.
    for directory in ["api/.git/worktrees/web", "api/gone", "api/src", "web", "other/.git"] {
        fs::create_dir_all(sandbox.path(directory)).unwrap();
    }
    sandbox.write("api/.git/worktrees/web/commondir", "../..\n");
    sandbox.write("web/.git", "gitdir: ../api/.git/worktrees/web\n");
    let [mut api, mut web, mut other, gone] =
        ["api", "web", "other", "api/gone"].map(|it| Agent::in_directory(&sandbox, it, it));
    drop(gone);
    let from = |directory: &str, sender: &str| {
        let mut command = sandbox.command(&["broadcast", "main moved", "--from", sender]);
        Ran::of(command.current_dir(sandbox.path(directory)))
    };

    assert_eq!(from("api/src", "ci").ok(), "api: queued as message 1\nweb: queued as message 1\n");
    let read = [&mut api, &mut web, &mut other].map(Agent::after_tools);
    assert_eq!(read, ["- from ci: main moved", "- from ci: main moved", ""]);
    assert_eq!(from("web", "web").ok(), "api: queued as message 2\n");
    from("other", "other").says(2, "no other agent is running");
    from("", "ci").says(2, "not in a git repository");
}

#[test]
fn it_answers_for_each_recipient_and_is_safe_to_repeat() {
    let sandbox = Sandbox::new();
    sandbox.run(&["send", "team-full", "one", "--max-messages", "1", "--overflow", "block"]).ok();
    send(&sandbox, "team-web", "one");
    send(&sandbox, "other", "one");
    let args = ["broadcast", "stop", "--to", "team-*", "--to", "team-w??", "--id", "s"];

    let said = sandbox.run(&args).says(3, "by 1 of 2 recipients");
    assert!(said.starts_with("team-full: refused: ") && said.ends_with("as message 2\n"), "{said}");
    sandbox.read_mail("team-full");
    let again = sandbox.run(&[&args[..], &["--json"]].concat()).json_lines();
    let first = json!({"agent": "team-full", "outcome": "queued", "seq": 2});
    assert_eq!(again, [first, json!({"agent": "team-web", "outcome": "duplicate", "seq": 2})]);
    assert_eq!(sandbox.pending("other"), ["one"]);
}

#[test]
fn one_pattern_that_matches_nobody_stops_it_all() {
    let sandbox = Sandbox::new();
    send(&sandbox, "api", "one");
    sandbox.run(&["broadcast", "stop", "--to", "api", "--to", "wbe"]).says(2, "\"wbe\" matches no");
    assert_eq!(sandbox.pending("api"), ["one"]);
    assert!(!sandbox.run(&["status"]).ok().contains("wbe"));
}

#[test]
fn send_takes_a_group_for_one_name_and_points_to_broadcast() {
    let sandbox = Sandbox::new();
    for name in ["*", "all", "api,web"] {
        sandbox.run(&["send", name, "stop"]).says(0, "drift-guard broadcast");
        assert_eq!(sandbox.pending(name), ["stop"]);
    }
    assert!(!sandbox.run(&["send", "user:42", "hello"]).stderr.contains("broadcast"));
}

#[test]
fn a_list_of_names_is_pointed_to_repeating_the_flag() {
    Sandbox::new().run(&["broadcast", "stop", "--to", "api,web"]).says(2, "--to A --to B");
}
