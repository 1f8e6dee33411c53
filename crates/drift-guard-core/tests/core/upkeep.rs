use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use drift_guard_core::*;

use crate::{deliver, send};

const HOUR: Duration = Duration::from_secs(3600);

fn registry(policy: Policy) -> (Registry, Arc<ManualClock>) {
    let clock = Arc::new(ManualClock::default());
    let builder = Mailbox::builder().policy(policy).clock(clock.clone());
    (Registry::with_builder(builder, 100).unwrap(), clock)
}

/// Two hours later, only "idle" may go. The result keeps "claimed" claimed.
fn fill(boxes: &Registry, clock: &ManualClock) -> RunClaim {
    for name in ["idle", "mail", "in flight", "recent"] {
        send(&boxes.get(name).unwrap(), "pm", "hi");
    }
    deliver(&boxes.get("idle").unwrap());
    let _receipt = boxes.get("in flight").unwrap().take().unwrap().unwrap().detach();
    let claim = boxes.get("claimed").unwrap().claim().unwrap().unwrap();
    clock.advance(2 * HOUR);
    deliver(&boxes.get("recent").unwrap());
    claim
}

#[test]
fn prune_removes_only_what_is_empty_and_idle() {
    let (boxes, clock) = registry(Policy::default());
    let _claim = fill(&boxes, &clock);
    assert_eq!(boxes.prune(HOUR, true).unwrap().removed, ["idle"]);
    assert_eq!(boxes.prune(3 * HOUR, false).unwrap().removed, [""; 0]);
    assert_eq!(boxes.prune(HOUR, false).unwrap().removed, ["idle"]);
    assert_eq!(boxes.names().unwrap(), ["claimed", "in flight", "mail", "recent"]);
    assert_eq!(boxes.names_after(Some("claimed"), 2).unwrap(), ["in flight", "mail"]);
}

#[test]
fn a_new_mailbox_makes_the_registry_forget_idle_ones() {
    let (boxes, clock) = registry(Policy::default().with_forget_after(Some(HOUR)));
    let _claim = fill(&boxes, &clock);
    boxes.get("new").unwrap();
    assert_eq!(boxes.names().unwrap(), ["claimed", "in flight", "mail", "new", "recent"]);
}

#[test]
fn forget_after_is_a_duration_or_off() {
    let mut policy = Policy::default();
    for (text, idle) in [("30d", Some(720 * HOUR)), ("OFF", None), ("3600", Some(HOUR))] {
        policy.set("forget_after", text).unwrap();
        assert_eq!(policy.forget_after, idle);
        assert_eq!(serde_json::from_value::<Policy>(serde_json::json!(policy)).unwrap(), policy);
    }
    assert!(Mailbox::new(policy.with_forget_after(Some(Duration::ZERO))).is_err());
}

#[derive(Debug)]
struct SetClock(AtomicU64);

impl Clock for SetClock {
    fn now(&self) -> Timestamp {
        Timestamp::from_millis(1000 * self.0.load(SeqCst))
    }
}

#[test]
fn a_lease_taken_while_the_clock_was_ahead_lasts_one_lease() {
    let clock = Arc::new(SetClock(AtomicU64::new(5000)));
    let mailbox = Mailbox::builder().clock(clock.clone()).open("a").unwrap();
    send(&mailbox, "pm", "hi");
    let _receipt = mailbox.take().unwrap().unwrap().detach();
    for (seconds, pending) in [(1400, 0), (1459, 0), (1460, 1)] {
        clock.0.store(seconds, SeqCst);
        assert_eq!(mailbox.pending().unwrap(), pending, "at {seconds}");
    }
}

const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);

fn ask(boxes: &Registry, name: &str) -> Seq {
    boxes.get(name).unwrap().ask(Message::new("web", "ok?")).unwrap().seq()
}

fn reply(boxes: &Registry, name: &str, seq: Seq) {
    boxes.get(name).unwrap().reply(seq, Message::new(name, "yes")).unwrap();
}

#[test]
fn a_question_keeps_its_mailbox_until_its_reply_or_a_week_after_its_delivery() {
    let (boxes, clock) = registry(Policy::default());
    let read = |name| deliver(&boxes.get(name).unwrap());
    let names = ["answered", "answered in flight", "answered pending", "cancelled", "open"];
    names.iter().for_each(|name| assert_eq!(ask(&boxes, name), Seq(1)));
    clock.advance(2 * WEEK);
    read("answered");
    let batch = boxes.get("answered in flight").unwrap().take().unwrap().unwrap();
    names[..3].iter().for_each(|name| reply(&boxes, name, Seq(1)));
    batch.commit().unwrap();
    assert!(boxes.get("cancelled").unwrap().cancel(Seq(1)).unwrap().is_done());
    read("open");

    clock.advance(WEEK - HOUR);
    assert_eq!(boxes.prune(HOUR, false).unwrap().removed, names[..4]);
    clock.advance(HOUR);
    assert_eq!(boxes.prune(HOUR, false).unwrap().removed, ["open"]);
}

#[test]
fn one_open_question_among_many_answered_keeps_its_mailbox() {
    let (boxes, clock) = registry(Policy::default());
    let seqs: Vec<Seq> = (0..40).map(|_| ask(&boxes, "api")).collect();
    while boxes.get("api").unwrap().pending().unwrap() > 0 {
        deliver(&boxes.get("api").unwrap());
    }
    seqs[1..].iter().for_each(|seq| reply(&boxes, "api", *seq));
    assert_eq!(boxes.prune(Duration::ZERO, false).unwrap().removed, [""; 0]);
    clock.advance(WEEK);
    assert_eq!(boxes.prune(Duration::ZERO, false).unwrap().removed, ["api"]);
}

#[test]
fn forgetting_passes_over_an_open_question() {
    let (boxes, clock) = registry(Policy::default().with_forget_after(Some(HOUR)));
    ask(&boxes, "api");
    deliver(&boxes.get("api").unwrap());
    boxes.get("idle").unwrap();
    clock.advance(2 * HOUR);
    boxes.get("new").unwrap();
    assert_eq!(boxes.names().unwrap(), ["api", "new"]);
}
