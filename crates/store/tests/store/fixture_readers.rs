//! The part of a fixture that a waker, a proxy and a server's tokens leave.

use drift_guard_core::{Mailbox, Message, Policy, Presence, Proxied, WakeIdle, Waker};

use crate::place::Place;

pub const WOKEN: &str = "woken";

fn open(place: &Place) -> Mailbox {
    let policy = Policy::default().with_wake_idle(WakeIdle::Direct);
    let clock = std::sync::Arc::new(drift_guard_core::ManualClock::default());
    place.builder().policy(policy).clock(clock).open(WOKEN).unwrap()
}

fn waker() -> Waker {
    Waker { pid: 7, instance: "78".into(), has_fired: false, error: None }
}

pub fn write(place: &Place) {
    let mailbox = open(place);
    mailbox.ask(Message::new("web", "still open?")).unwrap();
    mailbox.take().unwrap().unwrap().commit().unwrap();
    mailbox.send(Message::new("ci", "wake up").with_urgent(true)).unwrap();
    let mut agent = Presence::new("claude-code", 6);
    (agent.busy, agent.transcript, agent.waker) =
        (Some(false), Some("/srv/t.jsonl".into()), Some(waker()));
    mailbox.update_presence(|_| Some(agent.clone())).unwrap();
    mailbox.claim_idle_wake(&waker()).unwrap().unwrap();

    let (passed_over, main_conversation) = (Some("a title".into()), Some("{}".into()));
    mailbox.note_proxied(&Proxied { passed_over, main_conversation, begins_run: false }).unwrap();
    let store = drift_guard_store::open(&place.url).unwrap();
    assert!(store.tokens().unwrap().add("ci", b"a record").unwrap());
}

pub fn check(place: &Place) {
    let mailbox = open(place);
    let status = mailbox.status().unwrap();
    assert_eq!((status.policy.wake_idle, status.wakes_in_a_row), (WakeIdle::Direct, 1));
    let agent = status.presence.unwrap();
    assert_eq!((agent.busy, agent.transcript.as_deref()), (Some(false), Some("/srv/t.jsonl")));
    assert_eq!(agent.waker, Some(Waker { has_fired: true, ..waker() }));
    assert_eq!(status.passed_over.unwrap().reason, "a title");
    assert_eq!(mailbox.glance("").unwrap().main_conversation.as_deref(), Some("{}"));

    let store = drift_guard_store::open(&place.url).unwrap();
    let tokens = store.tokens().unwrap();
    assert!(!tokens.add("ci", b"another").unwrap());
    assert_eq!(tokens.all().unwrap(), [("ci".into(), b"a record".to_vec())]);
    tokens.remove("ci").unwrap();
    assert_eq!(tokens.all().unwrap(), []);
}
