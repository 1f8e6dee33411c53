//! `prune`

use serde_json::json;

use crate::damage::{ROOT, flip_a_bit};
use crate::sandbox::{Sandbox, eventually};

#[test]
fn only_empty_and_idle_mailboxes_go_and_none_in_a_dry_run() {
    let sandbox = Sandbox::new();
    for name in ["broken", "empty", "in flight", "pending"] {
        sandbox.run(&["send", name, "hi", "--lease", "1h"]).ok();
    }
    sandbox.run(&["status", "empty", "--clear"]).ok();
    let _receipt = sandbox.mailbox("in flight").take().unwrap().unwrap().detach();
    flip_a_bit(&sandbox, "broken", ROOT);

    assert_eq!(sandbox.run(&["prune", "--idle", "30d"]).says(0, "removed 0 mailboxes"), "");
    let dry_run = ["prune", "--idle", "1ms", "--dry-run", "--json"];
    let expected = json!({"removed": ["empty"], "damaged": ["broken"], "dry_run": true});
    eventually("it is idle", || sandbox.run(&dry_run).json() == expected);
    let pruned = sandbox.run(&["prune", "--idle", "1ms"]);
    assert!(pruned.stderr.contains("`drift-guard status broken --remove`"), "{pruned:?}");
    assert_eq!(pruned.says(0, "removed 1 mailbox\n"), "empty\n");
    let left = drift_guard_store::open(sandbox.store()).unwrap().names().unwrap();
    assert_eq!(left, ["broken", "in flight", "pending"]);
}

#[test]
fn it_must_be_told_how_long_is_idle() {
    let sandbox = Sandbox::new();
    sandbox.run(&["prune"]).says(2, "--idle");
    sandbox.run(&["prune", "--idle", "a while"]).says(2, "is not a duration");
}

#[test]
fn a_mailbox_stays_until_its_question_has_a_reply() {
    let sandbox = Sandbox::new();
    sandbox.write("drift-guard.toml", "forget_after = \"1ms\"");
    sandbox.run(&["ask", "p", "Q", "--from", "web", "--timeout", "0"]).says(1, "stays open");
    sandbox.read_mail("p");
    // A new mailbox makes the store forget the idle ones.
    sandbox.run(&["send", "new", "hi"]).ok();
    assert_eq!(sandbox.run(&["prune", "--idle", "0"]).ok(), "");
    assert_eq!(sandbox.run(&["reply", "p", "1", "yes"]).ok(), "queued as message 1 for web\n");
    sandbox.run(&["prune", "--idle", "0"]).ok();
    assert!(!sandbox.mailbox("p").exists().unwrap());
}
