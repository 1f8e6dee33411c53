//! Mail that is handed back to a host in two steps.

use std::sync::Arc;

use drift_guard_core::{Fate, Leftover, Mailbox, ManualClock, Message, Policy, Seq};

fn send(mailbox: &Mailbox, text: &str) {
    mailbox.send(Message::new("pm", text)).unwrap();
}

fn next_batch(mailbox: &Mailbox) -> Vec<(u64, String)> {
    let batch = mailbox.take().unwrap().unwrap();
    batch.entries().map(|entry| (entry.seq.0, entry.message.text().to_owned())).collect()
}

#[test]
fn mail_that_the_host_never_gets_keeps_its_number_and_its_room() {
    let mailbox = Mailbox::new(Policy::default().with_max_messages(1)).unwrap();
    send(&mailbox, "a");
    let loan = mailbox.hand_back().unwrap();
    assert_eq!(mailbox.fate(Seq(1)).unwrap(), Some(Fate::InFlight));
    assert!(mailbox.send(Message::new("ci", "b")).is_err() && mailbox.take().unwrap().is_none());
    drop(loan);
    assert_eq!(next_batch(&mailbox), [(1, "a".into())]);

    mailbox.hand_back().unwrap().commit().unwrap();
    assert_eq!(mailbox.fate(Seq(1)).unwrap(), Some(Fate::Returned));
}

#[test]
fn the_loan_ends_with_its_lease_and_a_late_commit_still_counts() {
    let clock = Arc::new(ManualClock::default());
    let mailbox = Mailbox::builder().clock(clock.clone()).open("a").unwrap();
    send(&mailbox, "a");
    let loan = mailbox.hand_back().unwrap();
    clock.advance(Policy::default().lease);
    assert_eq!(mailbox.fate(Seq(1)).unwrap(), Some(Fate::Pending));
    loan.commit().unwrap();
    assert_eq!(mailbox.fate(Seq(1)).unwrap(), Some(Fate::Returned));
}

#[test]
fn two_loans_come_back_in_either_order_as_they_were_sent() {
    for batch_first in [true, false] {
        let mailbox = Mailbox::new(Policy::default().with_boundary_bytes(130)).unwrap();
        let keyed = |text| mailbox.send(Message::new("pm", text).with_key("k")).unwrap();
        keyed("stale");
        send(&mailbox, "a");
        let batch = mailbox.take().unwrap().unwrap();
        keyed("fresh");
        let loan = mailbox.hand_back().unwrap();
        if batch_first {
            drop((batch, loan))
        } else {
            drop((loan, batch))
        }

        assert_eq!(mailbox.fate(Seq(1)).unwrap(), Some(Fate::Superseded));
        let room_for_one = drift_guard_core::TakeOptions::new().budget(85);
        let first = mailbox.take_with(&room_for_one).unwrap().unwrap();
        assert_eq!(first.entries().next().unwrap().seq, Seq(2));
    }
}

#[test]
fn a_host_that_starts_its_own_wakes_is_held_to_the_limit() {
    let mailbox = Mailbox::new(Policy::default().with_leftover(Leftover::Wake)).unwrap();
    assert!(!mailbox.claim_wake().unwrap());
    send(&mailbox, "a");
    assert_eq!([(); 4].map(|()| mailbox.claim_wake().unwrap()), [true, true, true, false]);
    assert_eq!((mailbox.status().unwrap().counters.wakes, mailbox.pending().unwrap()), (3, 1));
}
