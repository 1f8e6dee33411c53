//! Names belong to directories, and an agent's shell speaks in the agent's name.

use std::collections::BTreeSet;
use std::fs;

use serde_json::json;

use crate::sandbox::Sandbox;
use crate::stand_in::{Agent, live, send};

#[test]
fn directories_of_one_name_keep_their_own_mail_in_any_order_of_restarts() {
    let sandbox = Sandbox::new();
    let places =
        [("a/auth/shop", "shop"), ("a/pay/shop", "pay/shop"), ("b/pay/shop", "b/pay/shop")];
    for (directory, name) in places {
        let agent = Agent::in_directory(&sandbox, directory, "first");
        assert_eq!(live(&sandbox), [name]);
        drop(agent);
    }
    for order in [[2, 1, 0], [1, 0, 2]] {
        places.iter().for_each(|(_, name)| send(&sandbox, name, name));
        for (directory, name) in order.map(|index| places[index]) {
            let mail = Agent::in_directory(&sandbox, directory, "later").after_tools();
            let entries = BTreeSet::from_iter(mail.lines().filter(|it| it.starts_with('-')));
            assert_eq!(entries, [&*format!("- from ci: {name}")].into());
        }
    }
}

#[test]
fn a_longer_name_stays_when_the_short_one_is_free_and_takes_suffixes() {
    let sandbox = Sandbox::new();
    drop(["auth/shop", "pay/shop"].map(|it| Agent::in_directory(&sandbox, it, "a")));
    sandbox.run(&["status", "shop", "--remove"]).ok();
    let mut agents = ["b", "c"].map(|session| Agent::in_directory(&sandbox, "pay/shop", session));
    assert_eq!(live(&sandbox), ["pay/shop", "pay/shop/2"]);
    send(&sandbox, "pay/shop/2", "hello");
    assert_eq!(agents.each_mut().map(Agent::after_tools), ["", "- from ci: hello"]);
}

#[test]
fn agents_that_start_at_once_in_directories_of_one_name_are_told_apart() {
    let sandbox = Sandbox::new();
    let agents = std::thread::scope(|scope| {
        let sandbox = &sandbox;
        let start = |it| scope.spawn(move || Agent::in_directory(sandbox, it, "a"));
        ["a/shop", "b/shop", "c/shop", "d/shop"].map(start).map(|it| it.join().unwrap())
    });
    let names = live(&sandbox);
    assert!(names.len() == 4 && names.iter().all(|it| it.ends_with("shop")), "{names:?}");
    drop(agents);
}

#[test]
fn a_removed_directory_gives_up_its_name_but_not_its_mail() {
    for (has_mail, name) in [(false, "shop"), (true, "pay/shop")] {
        let sandbox = Sandbox::new();
        drop(Agent::in_directory(&sandbox, "auth/shop", "a"));
        fs::remove_dir(sandbox.path("auth/shop")).unwrap();
        has_mail.then(|| send(&sandbox, "shop", "for auth"));
        let mut agent = Agent::in_directory(&sandbox, "pay/shop", "b");
        assert_eq!((live(&sandbox), agent.after_tools()), (vec![name.into()], "".into()));
    }
}

#[test]
fn an_agent_that_is_given_a_name_gets_its_mail_anywhere() {
    let sandbox = Sandbox::new();
    drop(Agent::in_directory(&sandbox, "auth/shop", "a"));
    send(&sandbox, "shop", "hello");
    let mut agent = Agent::start(&sandbox, "drift-guard hook claude-code --agent shop", "b");
    assert_eq!(agent.after_tools(), "- from ci: hello");
}

#[test]
fn a_second_directory_keeps_the_suffix_that_the_first_release_gave_it() {
    let sandbox = Sandbox::new();
    drop(Agent::in_directory(&sandbox, "auth/shop", "a"));
    let mut released = sandbox.mailbox("shop").presence().unwrap().unwrap();
    released.directory = sandbox.path("pay/shop").display().to_string();
    sandbox.mailbox("shop/2").update_presence(|_| Some(released.clone())).unwrap();
    send(&sandbox, "shop/2", "held");
    assert_eq!(Agent::in_directory(&sandbox, "pay/shop", "b").after_tools(), "- from ci: held");
}

#[test]
fn a_resumed_session_gets_its_own_suffix_back() {
    let sandbox = Sandbox::new();
    drop(["a", "b"].map(|session| Agent::in_directory(&sandbox, "api", session)));
    let _resumed = Agent::in_directory(&sandbox, "api", "b");
    assert_eq!(live(&sandbox), ["api/2"]);
}

#[test]
fn a_new_session_of_codex_keeps_a_longer_name() {
    let sandbox = Sandbox::new();
    let _other = Agent::in_directory(&sandbox, "api", "a");
    let mut codex = Agent::start(&sandbox, "drift-guard hook codex", "");
    for session in ["b", "c"] {
        codex.session = session;
        codex.event("SessionStart", json!({"source": "startup"}));
        assert_eq!(live(&sandbox), ["api", "work/api"]);
    }
}

#[test]
fn the_policy_file_is_found_up_to_the_repositorys_root_and_no_further() {
    let sandbox = Sandbox::new();
    for directory in ["one/.git", "two/.git"] {
        fs::create_dir_all(sandbox.path(directory)).unwrap();
    }
    sandbox.write("drift-guard.toml", "max_messages = 5");
    sandbox.write("one/drift-guard.toml", "max_messages = 7");
    for (directory, name, most) in [("one/src/a", "a", 7), ("two/b", "b", 256), ("c", "c", 256)] {
        Agent::in_directory(&sandbox, directory, "s").after_tools();
        assert_eq!(sandbox.status(name).policy.max_messages, most, "{directory}");
    }
    sandbox.write("one/drift-guard.toml", "max_mesages = 7");
    sandbox.shell("cd one/src/a && drift-guard mcp").says(2, "one/drift-guard.toml:1");
}

#[test]
fn mail_from_an_agents_shell_is_signed_as_that_agent() {
    let sandbox = Sandbox::new();
    let [_first, mut second] = ["a", "b"].map(|it| Agent::in_directory(&sandbox, "api", it));
    for (command, sender) in [
        ("sh -c 'drift-guard send web hi; exit'", "api/2"),
        ("drift-guard ask web hi --timeout 0", "api/2"),
        ("drift-guard broadcast hi --to web", "api/2"),
        (r#"echo '{"text": "hi"}' | drift-guard send web --jsonl -"#, "api/2"),
        ("DRIFT_GUARD_AGENT=api drift-guard send web hi", "api/2"),
        ("DRIFT_GUARD_AGENT=other drift-guard send web hi", "other"),
        ("drift-guard send web hi --from ci", "ci"),
        ("drift-guard send web hi --kind user", "you"),
    ] {
        second.shell(command);
        let mail = sandbox.mailbox("web").drain().unwrap();
        assert_eq!(Vec::from_iter(mail.iter().map(|it| it.sender())), [sender], "{command}");
    }
    sandbox.run(&["send", "web", "from a terminal"]).ok();
    sandbox.shell("CODEX_SESSION_ID=a drift-guard send web 'from a sandbox'").ok();
    let mail = sandbox.mailbox("web").drain().unwrap();
    assert_eq!(Vec::from_iter(mail.iter().map(|it| it.sender())), ["you", "api"]);
}
