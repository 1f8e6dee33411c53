//! `status`, `wait` and `watch`: the commands that look at a mailbox.

use std::io::{self, BufRead, BufReader};

use drift_guard_core::{Fate, Presence, Seq};
use serde_json::{Value, json};

use crate::sandbox::{Running, Sandbox, eventually};

#[test]
fn the_figures_are_the_same_in_the_table_and_in_json() {
    let sandbox = Sandbox::new();
    sandbox
        .shell("for n in 1 2 3; do drift-guard send 日本 $n --key k; done; drift-guard send b hi")
        .ok();
    sandbox.mailbox("b").take().unwrap().unwrap().commit().unwrap();
    snapbox::assert_data_eq!(
        sandbox.run(&["status"]).ok(),
        "\
AGENT  PENDING  IN FLIGHT  DELIVERED  SUPERSEDED  OLDEST  LAST READ
b            0          0          1           0       -  [..] ago
日本         1          0          0           2  [..]  never
"
    );
    let json = sandbox.run(&["status", "日本", "--json"]).json();
    let [agent] = &json["agents"].as_array().unwrap()[..] else { panic!("{json}") };
    let figures = ["agent", "pending", "delivered", "superseded", "live"].map(|name| &agent[name]);
    assert_eq!(json!(figures), json!(["日本", 1, 0, 2, false]));
}

#[test]
fn a_coding_agent_that_left_is_shown_as_gone() {
    let sandbox = Sandbox::new();
    let mut presence = Presence::new("codex", 1);
    (presence.host, presence.directory, presence.left) = ("box".into(), "/src".into(), true);
    sandbox.mailbox("a").update_presence(|_| Some(presence.clone())).unwrap();
    let table = sandbox.run(&["status"]).ok();
    assert!(table.contains("gone: codex in box:/src, seen "), "{table}");
}

#[test]
fn looking_at_a_missing_mailbox_names_the_nearest_and_makes_none() {
    let sandbox = Sandbox::new();
    sandbox.run(&["send", "coder", "hi"]).ok();
    for action in ["--json", "--pending", "--undeliverable", "--clear", "--remove"] {
        sandbox
            .run(&["status", "codre", action])
            .says(0, r#"no mailbox "codre"; did you mean "coder"?"#);
        assert_eq!(
            sandbox.run(&["status", "--json"]).json()["agents"].as_array().unwrap().len(),
            1
        );
    }
}

#[test]
fn listing_takes_nothing_and_json_has_the_whole_text() {
    let sandbox = Sandbox::new();
    let text = "long\n".repeat(100);
    sandbox.run(&["send", "a", &text, "--urgent"]).ok();
    let table = sandbox.run(&["status", "--pending"]).ok();
    assert!(
        table.contains(r"you   peer, urgent  long\nlong\n") && table.ends_with("…\n"),
        "{table}"
    );
    let message = &sandbox.run(&["status", "a", "--pending", "--json"]).json()["messages"][0];
    assert_eq!(json!([message["agent"], message["seq"], message["text"]]), json!(["a", 1, text]));
}

#[test]
fn cleared_mail_can_be_sent_again_as_it_was() {
    let sandbox = Sandbox::new();
    sandbox.shell("drift-guard send a 1 --id x --key k --ttl 1h --urgent --kind user").ok();
    sandbox.shell("drift-guard send a twin && drift-guard send a twin").ok();
    let before: Vec<_> =
        sandbox.mailbox("a").peek(9).unwrap().into_iter().map(|entry| entry.message).collect();
    let mail = sandbox.run(&["status", "a", "--clear"]).says(0, "handed back 3 messages");
    assert_eq!(sandbox.status("a").counters.returned, 3);
    sandbox.feed(&["send", "a", "--jsonl", "-"], mail).ok();
    assert_eq!(sandbox.mailbox("a").drain().unwrap(), before);
}

#[test]
fn removing_hands_back_mail_in_flight_too() {
    let sandbox = Sandbox::new();
    sandbox.run(&["send", "a", "taken", "--lease", "1h"]).ok();
    let _receipt = sandbox.mailbox("a").take().unwrap().unwrap().detach();
    sandbox.run(&["send", "a", "pending"]).ok();
    let mail = sandbox.run(&["status", "a", "--remove"]).ok();
    let texts: Vec<Value> = mail
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["text"].take())
        .collect();
    assert_eq!(texts, ["pending", "taken"]);
    assert_eq!(sandbox.run(&["status", "--json"]).json(), json!({"agents": []}));
}

/// Starts `status a ACTION` on more mail than a pipe holds, so that it stops while printing.
fn stuck_handing_back(sandbox: &Sandbox, action: &str, lease: &str) -> Running {
    let limits = ["--max-bytes", "4MiB", "--boundary-bytes", "4MiB", "--lease", lease];
    sandbox.feed(&[&["send", "a", "-"], &limits[..]].concat(), "x".repeat(2 << 20)).ok();
    let mut command = sandbox.start(&["status", "a", action]);
    BufReader::with_capacity(1, command.child().stdout.as_mut().unwrap()).fill_buf().unwrap();
    command
}

#[test]
fn mail_is_pending_again_under_its_number_if_the_command_is_killed_while_printing() {
    for action in ["--clear", "--remove"] {
        let sandbox = Sandbox::new();
        drop(stuck_handing_back(&sandbox, action, "50ms"));
        let mailbox = sandbox.mailbox("a");
        eventually("it returns", || mailbox.fate(Seq(1)).unwrap() == Some(Fate::Pending));
    }
}

#[test]
fn mail_that_is_being_printed_cannot_also_be_taken() {
    let sandbox = Sandbox::new();
    let _command = stuck_handing_back(&sandbox, "--clear", "1h");
    assert!(sandbox.mailbox("a").take().unwrap().is_none());
}

#[test]
fn removing_hands_back_what_arrives_while_it_prints() {
    let sandbox = Sandbox::new();
    let mut command = stuck_handing_back(&sandbox, "--remove", "1h");
    sandbox.run(&["send", "a", "late"]).ok();
    let mail = io::read_to_string(command.child().stdout.take().unwrap()).unwrap();
    assert_eq!(mail.lines().nth(1), Some(r#"{"text":"late","sender":"you","kind":"peer"}"#));
    command.finish().says(0, "handed back 2 messages");
    assert_eq!(sandbox.run(&["status", "--json"]).json(), json!({"agents": []}));
}

#[test]
fn emptying_needs_a_name() {
    Sandbox::new().run(&["status", "--clear"]).says(2, "<AGENT>");
}

#[test]
fn wait_returns_when_mail_arrives_and_takes_none() {
    let sandbox = Sandbox::new();
    let waiter = sandbox.start(&["wait", "a"]);
    eventually("it waits", || sandbox.status("a").last_read.is_some());
    sandbox.run(&["send", "a", "hi"]).ok();
    assert_eq!(waiter.finish().ok(), "");
    assert_eq!(sandbox.pending("a"), ["hi"]);
}

#[test]
fn wait_fails_when_no_mail_comes() {
    let sandbox = Sandbox::new();
    sandbox.run(&["wait", "a", "--timeout", "20ms"]).says(1, r#"no mail for "a" within 20ms"#);
    sandbox.mailbox("a").close().unwrap();
    sandbox.run(&["wait", "a"]).says(1, "is closed");
}

#[test]
fn watch_into_a_pipe_prints_each_change() {
    let sandbox = Sandbox::new();
    let mut watcher = sandbox.start(&["watch", "a", "--json", "--interval", "10ms"]);
    let mut lines = BufReader::new(watcher.child().stdout.take().unwrap()).lines();
    for pending in 0..3 {
        let figures: Value = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
        assert_eq!(figures["agents"][0]["pending"], pending);
        sandbox.run(&["send", "a", "hi"]).ok();
    }
}

#[cfg(target_os = "linux")]
#[test]
fn watch_ends_with_its_reader() {
    let sandbox = Sandbox::new();
    let mut watcher = sandbox.start(&["watch", "--interval", "1h"]);
    let heading = BufReader::new(watcher.child().stdout.take().unwrap()).lines().next();
    assert!(heading.unwrap().unwrap().starts_with("AGENT  PENDING"));
    watcher.finish().ok();
}
