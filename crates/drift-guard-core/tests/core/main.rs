//! The core's tests, as one binary.
#![cfg(not(drift_guard_loom))]

mod amend;
mod attachments;
mod bad_input;
mod claims;
mod concurrency;
mod delivery;
mod events;
mod fairness;
mod hand_back;
mod hops;
mod log;
mod questions;
mod registry;
mod text_stays_text;
mod upkeep;
mod user_first;
mod waiting;

use std::sync::Arc;

use drift_guard_core::{Error, Mailbox, ManualClock, Message, Policy, Refusal, Result, Sent};

fn with_clock(policy: Policy) -> (Mailbox, Arc<ManualClock>) {
    let clock = Arc::new(ManualClock::default());
    (Mailbox::builder().policy(policy).clock(clock.clone()).open("agent").unwrap(), clock)
}

fn send(mailbox: &Mailbox, sender: &str, text: &str) -> Sent {
    mailbox.send(Message::new(sender, text)).unwrap()
}

/// Takes and commits one batch, and returns its texts.
fn deliver(mailbox: &Mailbox) -> Vec<String> {
    let Some(batch) = mailbox.take().unwrap() else { return Vec::new() };
    let texts = batch.entries().map(|entry| entry.message.text().to_owned()).collect();
    batch.commit().unwrap();
    texts
}

/// Takes and commits one batch, and returns its blocks as one text.
fn read(mailbox: &Mailbox) -> String {
    let batch = mailbox.take().unwrap().expect("there is mail");
    let blocks: Vec<_> = batch.blocks().into_iter().map(|block| block.text).collect();
    batch.commit().unwrap();
    blocks.join("\n")
}

fn refusal(answer: Result<Sent>) -> Refusal {
    match answer {
        Err(Error::Refused(refusal)) => refusal,
        other => panic!("not a refusal: {other:?}"),
    }
}

#[test]
fn any_operations_under_any_policy_match_the_reference_model() {
    drift_guard_core::testing::check_against_model(&Mailbox::builder(), 1000);
}
