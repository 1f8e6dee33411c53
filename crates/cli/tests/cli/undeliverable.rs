//! Mail that the model's provider refuses, as `status`, `watch` and `send --wait` show it.

use std::io::{BufRead, BufReader};

use drift_guard_adapters::{At, Delivery, Failure};
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, eventually};

const REASON: &str = "400: the \x1b[31mfilter\nrefused it";
const SHOWN_REASON: &str = r"400: the \u{1b}[31mfilter\nrefused it";

/// Plays an agent whose provider refuses every request that holds mail.
fn refuse_all(sandbox: &Sandbox, agent: &str) {
    let mailbox = sandbox.mailbox(agent);
    for _ in 0..10 {
        let mut delivery = Delivery::new(mailbox.clone());
        if delivery.take(At::Tools).unwrap().is_placed() {
            delivery.failed(Failure::Refused(REASON.into()));
        } else {
            delivery.answered();
        }
    }
    assert_eq!(mailbox.pending().unwrap(), 0);
}

#[test]
fn status_counts_it_only_once_there_is_some() {
    let sandbox = Sandbox::new();
    sandbox.run(&["send", "a", "hi"]).ok();
    for args in [&["status"][..], &["status", "--json"]] {
        assert!(!sandbox.run(args).ok().to_lowercase().contains("undeliverable"));
    }
    refuse_all(&sandbox, "a");
    snapbox::assert_data_eq!(
        sandbox.run(&["status"]).ok(),
        "\
AGENT  PENDING  IN FLIGHT  DELIVERED  UNDELIVERABLE  OLDEST  LAST READ
a            0          0          0              1       -  [..] ago
"
    );
    assert_eq!(sandbox.run(&["status", "--json"]).json()["agents"][0]["undeliverable"], 1);
}

#[test]
fn the_listing_has_the_reason_and_the_whole_text() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run(&["status", "--undeliverable"]).says(0, "no mail is undeliverable"), "");
    let text = "long\x1b\n".repeat(100);
    sandbox.run(&["send", "a", &text, "--kind", "user", "--id", "x"]).ok();
    sandbox.run(&["send", "b", "short", "--from", "ci"]).ok();
    ["a", "b"].into_iter().for_each(|agent| refuse_all(&sandbox, agent));

    let shown = r"long\u{1b}\n".repeat(100);
    assert_eq!(
        sandbox.run(&["status", "--undeliverable"]).ok(),
        format!(
            "message 1 to a, from you (user)\n  reason: {SHOWN_REASON}\n  text:   {shown}\n\n\
             message 1 to b, from ci (peer)\n  reason: {SHOWN_REASON}\n  text:   short\n"
        )
    );
    assert_eq!(
        sandbox.run(&["status", "a", "--undeliverable", "--json"]).json(),
        json!({"messages": [{
            "agent": "a", "seq": 1, "reason": REASON,
            "text": text, "sender": "you", "kind": "user", "id": "x",
        }]})
    );
}

#[test]
fn the_listing_says_when_older_ones_are_no_longer_kept() {
    let sandbox = Sandbox::new();
    for _ in 0..2 {
        sandbox.run(&["send", "a", &"x".repeat(3000), "--max-bytes", "4KiB"]).ok();
        refuse_all(&sandbox, "a");
    }
    let listing = sandbox.run(&["status", "--undeliverable"]).says(0, "only the latest 1 of 2");
    assert!(listing.starts_with("message 2 to a"), "{listing}");
}

#[test]
fn a_waiting_sender_fails_with_the_reason() {
    let sandbox = Sandbox::new();
    let plain = sandbox.start(&["send", "a", "hi", "--wait"]);
    let in_json = sandbox.start(&["send", "b", "hi", "--wait", "--json"]);
    for agent in ["a", "b"] {
        eventually("it is queued", || sandbox.status(agent).pending == 1);
        refuse_all(&sandbox, agent);
    }
    let error = format!("message 1 was not delivered: undeliverable; the reason: {SHOWN_REASON}");
    plain.finish().says(1, &error);
    assert_eq!(
        serde_json::from_str::<Value>(&in_json.finish().says(1, &error)).unwrap(),
        json!({"outcome": "queued", "seq": 1, "fate": "undeliverable", "reason": REASON})
    );
}

#[test]
fn watch_shows_it_as_it_happens() {
    let sandbox = Sandbox::new();
    sandbox.run(&["send", "a", "hi"]).ok();
    let mut watcher = sandbox.start(&["watch", "--interval", "10ms"]);
    let mut lines = BufReader::new(watcher.child().stdout.take().unwrap()).lines();
    assert!(!lines.next().unwrap().unwrap().contains("UNDELIVERABLE"));
    refuse_all(&sandbox, "a");
    assert!(lines.any(|line| line.unwrap().contains("UNDELIVERABLE")));
}
