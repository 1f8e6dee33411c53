use std::sync::Arc;
use std::time::Duration;

use drift_guard_adapters::{At, Delivery, Failure, Resumed};
use drift_guard_core::{
    Block, Fate, Mailbox, MailboxBuilder, ManualClock, Policy, Presence, Receipt, Seq,
};

use crate::support::*;

const DAY: Duration = Duration::from_secs(86_400);

fn step_of(mailbox: &Mailbox) -> Delivery {
    Delivery::new(mailbox.clone()).conversation("thread")
}

fn place(
    mailbox: &Mailbox,
    detach: fn(&mut Delivery) -> Option<Receipt>,
) -> Option<(Receipt, Vec<Block>)> {
    let mut delivery = step_of(mailbox);
    let blocks = delivery.take(At::Tools).unwrap().blocks().to_vec();
    Some((detach(&mut delivery)?, blocks))
}

#[test]
fn a_saved_request_is_tried_again_until_it_has_been_refused_twice() {
    let mailbox = with_hi(Policy::default());
    let (receipt, blocks) = place(&mailbox, Delivery::detach).unwrap();
    let refusal = Failure::of_status(400, "no");
    for failure in [Failure::Unread, refusal.clone(), refusal] {
        let mut delivery = step_of(&mailbox);
        assert_eq!(delivery.resume(&receipt, blocks.clone()).unwrap(), Resumed::Taken);
        assert_eq!(counts(&mailbox), (0, 1, 0));
        delivery.failed(failure);
    }
    assert_eq!(step_of(&mailbox).resume(&receipt, blocks).unwrap(), Resumed::Unread);
    assert!(!step_of(&mailbox).was_read(&receipt).unwrap());
}

#[test]
fn a_replayed_request_is_read_already_and_one_whose_mail_has_gone_is_not() {
    let mailbox = with_hi(Policy::default());
    let (receipt, blocks) = place(&mailbox, Delivery::detach).unwrap();
    let mut delivery = step_of(&mailbox);
    delivery.resume(&receipt, blocks.clone()).unwrap();
    delivery.answered();
    assert_eq!(step_of(&mailbox).resume(&receipt, blocks).unwrap(), Resumed::Read);

    mailbox.send(peer("hi")).unwrap();
    let (receipt, blocks) = place(&mailbox, Delivery::detach).unwrap();
    mailbox.release(&receipt).unwrap();
    mailbox.drain().unwrap();
    assert_eq!(step_of(&mailbox).resume(&receipt, blocks).unwrap(), Resumed::Unread);
}

#[test]
fn a_guard_that_ends_every_run_unseen_cannot_wedge_the_agent() {
    let mailbox = with_hi(Policy::default());
    let had_mail = [(); 5].map(|()| {
        let placed = place(&mailbox, Delivery::detach_before_guards);
        if placed.is_none() {
            step_of(&mailbox).answered();
        }
        placed.is_some()
    });
    assert_eq!(had_mail, [true, true, false, true, false]);
    assert_eq!(mailbox.fate(Seq(1)).unwrap(), Some(Fate::Undeliverable));
}

/// A mailbox whose coding agent has had "hi" parked for a day.
fn parked_for_a_day(is_live: fn(&Presence) -> bool) -> Mailbox {
    let clock = Arc::new(ManualClock::default());
    let builder: MailboxBuilder = Mailbox::builder().store(Shared::new()).clock(clock.clone());
    let mailbox = builder.liveness(is_live).open("agent").unwrap();
    mailbox.update_presence(|_| Some(Presence::new("codex", 1))).unwrap();
    mailbox.send(peer("hi")).unwrap();
    let mut hook = Delivery::new(mailbox.clone());
    hook.take(At::Tools).unwrap();
    hook.park("call 7").unwrap();
    clock.advance(DAY);
    mailbox
}

#[test]
fn parked_mail_waits_for_its_evidence_as_long_as_the_agent_lives() {
    for (is_live, meanwhile) in [((|_| true) as fn(&_) -> _, (0, 1, 0)), (|_| false, (1, 0, 0))] {
        let mailbox = parked_for_a_day(is_live);
        Delivery::new(mailbox.clone()).unpark().unwrap();
        assert_eq!(counts(&mailbox), meanwhile);

        let mut hook = Delivery::new(mailbox.clone());
        assert_eq!(hook.unpark().unwrap().as_deref(), Some("call 7"));
        assert_eq!(hook.blocks()[0].text, APPENDIX);
        hook.answered();
        assert_eq!((counts(&mailbox), hook.unpark().unwrap()), ((0, 0, 1), None));
    }
}
