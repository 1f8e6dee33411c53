use std::time::Duration;

use drift_guard_adapters::{At, Delivery, Failure};
use drift_guard_core::{Kind, Message};
use serde_json::json;

use crate::sandbox::{Ran, Sandbox, eventually};

#[test]
fn every_flag_reaches_the_message() {
    let sandbox = Sandbox::new();
    let ran = sandbox
        .shell("drift-guard send a hi --from ci --kind System --id 7 --key k --urgent --ttl 1h");
    assert_eq!(ran.ok(), "queued as message 1\n");
    let expected = Message::new("ci", "hi")
        .with_kind(Kind::System)
        .with_id("7")
        .with_key("k")
        .with_urgent(true)
        .with_ttl(Duration::from_secs(3600));
    assert_eq!(sandbox.mailbox("a").drain().unwrap(), [expected]);
}

#[test]
fn the_sender_is_the_agent_else_the_login_name() {
    let sandbox = Sandbox::new();
    let script =
        "DRIFT_GUARD_AGENT=pm drift-guard send a 1 && DRIFT_GUARD_AGENT= drift-guard send a 2";
    sandbox.shell(script).ok();
    let expected = [Message::new("pm", "1"), Message::new("you", "2")];
    assert_eq!(sandbox.mailbox("a").drain().unwrap(), expected);
}

#[test]
fn text_from_stdin_keeps_its_indentation() {
    let sandbox = Sandbox::new();
    sandbox.feed(&["send", "a", "-"], "\u{feff}  if x:\n    y\r\n").ok();
    sandbox.feed(&["send", "a"], b"\xff\xfeh\0i\0\r\0\n\0").ok();
    assert_eq!(sandbox.pending("a"), ["  if x:\n    y", "hi"]);
}

#[test]
fn a_duplicate_is_a_success() {
    let sandbox = Sandbox::new();
    let send = ["send", "a", "hi", "--id", "x", "--json"];
    assert_eq!(sandbox.run(&send).json(), json!({"outcome": "queued", "seq": 1}));
    assert_eq!(sandbox.run(&send).json(), json!({"outcome": "duplicate", "seq": 1}));
    assert_eq!(sandbox.run(&send[..5]).ok(), "duplicate of message 1\n");
}

#[test]
fn a_refusal_exits_3_and_names_the_setting() {
    let sandbox = Sandbox::new();
    sandbox.run(&["send", "a", &"x".repeat(9000)]).says(3, "the limit is 8 KiB\n");
    sandbox.run(&["send", "b", "1", "--max-messages", "1", "--overflow", "reject"]).ok();
    let json = sandbox.run(&["send", "b", "2", "--json"]).says(3, "refused: the mailbox is full");
    assert_eq!(
        json,
        "{\"outcome\":\"refused\",\"reason\":\"full\",\"setting\":\"max_messages\"}\n"
    );
}

#[test]
fn bad_input_exits_2_and_sends_nothing() {
    let sandbox = Sandbox::new();
    sandbox.run(&["send", "a", " "]).says(2, "invalid text: it is empty");
    sandbox.run(&["send", "", "hi"]).says(2, "invalid mailbox name");
    sandbox.run(&["send", "a", "hi", "--kind", "usr"]).says(2, r#"did you mean "user"?"#);
    sandbox.run(&["send", "a", "hi", "--ttl", "soon"]).says(2, "is not a duration");
    sandbox.run(&["send", "a", "hi", "--timeout", "1s"]).says(2, "--wait");
    sandbox.run(&["send", "a", "--jsonl", "absent"]).says(2, "cannot read absent");
    sandbox.feed(&["send", "a", "-"], b"caf\xe9").says(2, "stdin is not UTF-8");
    sandbox.shell("drift-guard send a - < /dev/zero").says(2, "stdin is over the limit of 64 MiB");
    assert_eq!(sandbox.run(&["status", "--json"]).json(), json!({"agents": []}));
}

#[test]
fn a_mailbox_that_nobody_reads_is_pointed_out() {
    let sandbox = Sandbox::new();
    assert!(sandbox.mailbox("reviewer").take().unwrap().is_none());
    sandbox.run(&["send", "reveiwer2", "hi"]).ok();
    let note = "note: no agent has read \"reveiwer\" yet; did you mean \"reviewer\"?\n";
    sandbox.run(&["send", "reveiwer", "hi"]).says(0, note);
    sandbox.run(&["send", "pm", "hi"]).says(0, "note: no agent has read \"pm\" yet\n");
    assert_eq!(sandbox.run(&["send", "reviewer", "hi"]).stderr, "");
}

/// Runs `send --wait`, and `meanwhile` once its message is pending.
fn send_and_wait(extra: &[&str], meanwhile: impl FnOnce(&Sandbox)) -> Ran {
    let sandbox = Sandbox::new();
    let sender = sandbox.start(&[&["send", "a", "hi", "--wait"], extra].concat());
    eventually("it is queued", || sandbox.status("a").pending == 1);
    meanwhile(&sandbox);
    sender.finish()
}

#[test]
fn a_wait_ends_with_delivery() {
    let deliver = |sandbox: &Sandbox| {
        sandbox.mailbox("a").take().unwrap().unwrap().commit().unwrap();
    };
    assert_eq!(send_and_wait(&[], deliver).ok(), "queued as message 1\ndelivered\n");
    let expected = json!({"outcome": "queued", "seq": 1, "fate": "delivered"});
    assert_eq!(send_and_wait(&["--json"], deliver).json(), expected);
}

#[test]
fn a_wait_goes_on_until_a_model_has_answered() {
    let sandbox = Sandbox::new();
    let wait = |timeout| ["send", "a", "hi", "--id", "x", "--wait", "--timeout", timeout];
    sandbox.run(&["send", "a", "hi", "--id", "x"]).ok();
    let mut delivery = Delivery::new(sandbox.mailbox("a"));
    delivery.take(At::Tools).unwrap();
    sandbox.run(&wait("10ms")).says(1, "is still in flight");
    delivery.failed(Failure::Unread);
    sandbox.run(&wait("10ms")).says(1, "is still pending");
    delivery.take(At::Tools).unwrap();
    delivery.answered();
    assert!(sandbox.run(&wait("1m")).ok().ends_with("\ndelivered\n"));
}

#[test]
fn a_wait_says_what_else_became_of_the_message() {
    let after = |args: &'static [&str]| move |sandbox: &Sandbox| drop(sandbox.run(args).ok());
    send_and_wait(&["--key", "k"], after(&["send", "a", "new", "--key", "k"]))
        .says(1, "message 1 was not delivered: superseded");
    send_and_wait(
        &["--max-messages", "1", "--overflow", "drop-oldest"],
        after(&["send", "a", "new"]),
    )
    .says(1, "was not delivered: evicted to make room");
    send_and_wait(&[], after(&["status", "a", "--clear"])).says(1, "was not delivered: returned");
    send_and_wait(&[], after(&["status", "a", "--remove"])).says(1, "its mailbox was removed");
    Sandbox::new()
        .run(&["send", "a", "hi", "--wait", "--ttl", "1ms"])
        .says(1, "was not delivered: expired");
}

#[test]
fn a_wait_that_runs_out_leaves_the_message_queued() {
    let sandbox = Sandbox::new();
    sandbox.run(&["send", "a", "hi", "--wait", "--timeout", "10ms"]).says(1, "is still pending");
    assert_eq!(sandbox.pending("a"), ["hi"]);
}
