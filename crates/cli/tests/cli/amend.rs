//! `cancel` and `edit`.

use serde_json::{Value, json};

use crate::sandbox::{Running, Sandbox};

/// Processes race a take against a cancel or an edit. Each must tell the truth about who won.
pub fn race_against_takes(sandbox: &Sandbox, store: &str, rounds: usize) {
    sandbox.write("request", r#"[{"role": "user", "content": "go"}]"#);
    let command = |args: &[&str]| {
        let mut command = sandbox.command(args);
        command.env("DRIFT_GUARD_STORE", store);
        command
    };
    let run = |args: &[&str]| Running::of(&mut command(args)).finish();
    for round in 1..=rounds {
        let seq = round.to_string();
        run(&["send", "racer", "old words"]).ok();
        let is_edit = round % 2 == 0;
        let change: &[&str] = if is_edit {
            &["edit", "racer", &seq, "new words"]
        } else {
            &["cancel", "racer", &seq]
        };
        let mut both = [command(change), command(&["inject", "racer", "request"])];
        let [changed, taken] = if round % 4 < 2 {
            both.each_mut().map(Running::of)
        } else {
            let taking = Running::of(&mut both[1]);
            [Running::of(&mut both[0]), taking]
        };
        let (changed, taken) = (changed.finish(), taken.finish().ok());
        let has_won = changed.code == Some(0);
        if !has_won {
            changed.says(1, "too late");
        }
        let read = (taken.contains("old words"), taken.contains("new words"));
        assert_eq!(read, (!has_won, has_won && is_edit), "round {round}");
    }
}

#[test]
fn exactly_one_of_a_take_and_a_change_wins() {
    let sandbox = Sandbox::new();
    race_against_takes(&sandbox, sandbox.store().to_str().unwrap(), 40);
}

#[test]
fn an_edit_keeps_the_place_and_both_erase_the_old_text() {
    let sandbox = Sandbox::new();
    for text in ["secret one", "secret two", "three"] {
        sandbox.run(&["send", "api", text]).ok();
    }
    let edited = sandbox.feed(&["edit", "api", "1", "-", "--json"], "one\r\n").json();
    assert_eq!(edited, json!({"outcome": "edited", "seq": 1}));
    assert_eq!(sandbox.run(&["cancel", "api", "2"]).ok(), "cancelled message 2\n");
    assert_eq!(sandbox.pending("api"), ["one", "three"]);
    assert!(!sandbox.run(&["log", "--json"]).ok().contains("secret"));
    assert!(!sandbox.run(&["show", "api", "2"]).says(0, "erased").contains("secret"));
}

#[test]
fn a_change_that_is_too_late_names_the_fate() {
    let sandbox = Sandbox::new();
    sandbox.run(&["send", "api", "one"]).ok();
    let mailbox = sandbox.mailbox("api");
    let batch = mailbox.take().unwrap().unwrap();
    let said = sandbox.run(&["cancel", "api", "1", "--json"]).says(1, "in flight");
    let said: Value = serde_json::from_str(&said).unwrap();
    assert_eq!(said, json!({"fate": "in_flight", "outcome": "too_late", "seq": 1}));
    batch.commit().unwrap();
    sandbox.run(&["edit", "api", "1", "two"]).says(1, "already delivered");
}

#[test]
fn a_bad_change_leaves_the_message_as_it_was() {
    let sandbox = Sandbox::new();
    sandbox.run(&["send", "api", "one"]).ok();
    sandbox.run(&["edit", "api", "1", " "]).says(2, "text");
    sandbox.run(&["edit", "api", "1", &"x".repeat(9000)]).says(3, "the limit is 8 KiB");
    sandbox.run(&["cancel", "api", "2"]).says(2, "2");
    sandbox.run(&["cancel", "apj", "1"]).says(2, "apj");
    assert_eq!(sandbox.pending("api"), ["one"]);
    assert!(!sandbox.run(&["status"]).ok().contains("apj"));
}
