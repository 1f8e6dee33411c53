use drift_guard_core::*;

use crate::{deliver, refusal, send};

#[test]
fn a_name_is_one_mailbox_with_the_registrys_policy() {
    let boxes = Registry::new(Policy::default().with_max_messages(7)).unwrap();
    send(&boxes.get("a").unwrap(), "pm", "for a");
    assert_eq!(deliver(&boxes.get("b").unwrap()), [""; 0]);
    assert_eq!(deliver(&boxes.clone().get("a").unwrap()), ["for a"]);
    assert_eq!(boxes.get("b").unwrap().status().unwrap().policy.max_messages, 7);
    assert_eq!(boxes.names().unwrap(), ["a", "b"]);
}

#[test]
fn a_full_registry_lets_go_of_idle_mailboxes_only() {
    let boxes = Registry::with_builder(Mailbox::builder(), 4).unwrap();
    send(&boxes.get("has mail").unwrap(), "pm", "hi");
    let _held = boxes.get("held").unwrap();
    for name in ["recent", "old", "recent", "new"] {
        boxes.get(name).unwrap();
    }
    assert_eq!(boxes.names().unwrap(), ["has mail", "held", "new", "recent"]);

    let _rest = [boxes.get("new").unwrap(), boxes.get("recent").unwrap()];
    assert!(matches!(boxes.get("one more"), Err(Error::RegistryFull { limit: 4, .. })));
}

#[test]
fn ending_hands_back_everything_undelivered() {
    let boxes = Registry::default();
    let old = boxes.get("a").unwrap();
    send(&old, "pm", "in flight");
    let batch = old.take().unwrap();
    send(&old, "pm", "pending");
    assert_eq!(
        boxes.end("a").unwrap(),
        [Message::new("pm", "in flight"), Message::new("pm", "pending")]
    );
    drop(batch);
    assert_eq!(old.pending().unwrap(), 0);
    assert_eq!(refusal(old.send(Message::new("pm", "late"))), Refusal::Closed);
    assert_eq!(send(&boxes.get("a").unwrap(), "pm", "fresh"), Sent::Queued(Seq(1)));
    assert_eq!(boxes.end("never used").unwrap(), []);
}
