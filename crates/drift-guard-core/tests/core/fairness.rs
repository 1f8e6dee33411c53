use drift_guard_core::*;

use crate::{deliver, refusal, send};

fn flood(mailbox: &Mailbox, sender: &str, count: usize) {
    for n in 0..count {
        let _ = mailbox.send(Message::new(sender, format!("{sender} {n:0100}")));
    }
}

#[test]
fn a_quiet_sender_gets_in_and_is_in_the_next_batch() {
    let mailbox = Mailbox::default();
    flood(&mailbox, "loud", 1000);
    send(&mailbox, "quiet", "main is red");
    flood(&mailbox, "loud", 1000);
    let counters = mailbox.status().unwrap().counters;
    assert_eq!((counters.queued, counters.refused, counters.evicted), (257, 1744, 1));
    assert_eq!(deliver(&mailbox).last().unwrap(), "main is red");
}

#[test]
fn turns_carry_over_when_a_boundary_holds_one_message() {
    let mailbox = Mailbox::new(Policy::default().with_boundary_bytes(230)).unwrap();
    for sender in ["a", "b", "c"] {
        flood(&mailbox, sender, 5);
    }
    let senders: String = (0..7).map(|_| deliver(&mailbox).concat().remove(0)).collect();
    assert_eq!(senders, "abcabca");
}

#[test]
fn a_sender_that_keeps_superseding_keeps_its_turn() {
    let mailbox = Mailbox::new(Policy::default().with_boundary_bytes(230)).unwrap();
    flood(&mailbox, "loud", 10);
    let mut delivered = Vec::new();
    for percent in [40, 41] {
        mailbox
            .send(Message::new("ci", format!("build {percent:0100}")).with_key("build"))
            .unwrap();
        delivered.extend(deliver(&mailbox));
    }
    assert_eq!(delivered[1], format!("build {:0100}", 41));
}

#[test]
fn the_heaviest_is_judged_by_the_limit_that_binds() {
    let mailbox = Mailbox::new(Policy::default().with_max_messages(10)).unwrap();
    let long = send(&mailbox, "writer", &"x".repeat(5000)).seq();
    flood(&mailbox, "loud", 20);
    send(&mailbox, "quiet", "hello");
    assert_eq!(mailbox.fate(long).unwrap(), Some(Fate::Pending));
    assert_eq!(mailbox.fate(Seq(10)).unwrap(), Some(Fate::Evicted(Eviction::Overflow)));
}

#[test]
fn mail_in_flight_counts_against_its_sender() {
    let mailbox = Mailbox::new(Policy::default().with_max_messages(10)).unwrap();
    flood(&mailbox, "loud", 9);
    let _batch = mailbox.take().unwrap();
    flood(&mailbox, "loud", 1);
    send(&mailbox, "quiet", "hello");
    let answer = mailbox.send(Message::new("loud", "more"));
    assert!(matches!(refusal(answer), Refusal::OverShare { setting: "max_messages", .. }));
}

#[test]
fn the_heaviest_is_still_known_after_a_long_calm() {
    let mailbox = Mailbox::new(Policy::default().with_max_messages(4)).unwrap();
    for loud in ["first", "second"] {
        flood(&mailbox, loud, 10);
        send(&mailbox, "quiet", "hello");
        assert_eq!(deliver(&mailbox).len(), 4);
        for n in 0..2000 {
            send(&mailbox, &format!("a{n}"), "x");
            send(&mailbox, &format!("b{n}"), "x");
            deliver(&mailbox);
        }
    }
    assert_eq!(mailbox.status().unwrap().counters.evicted, 2);
}
