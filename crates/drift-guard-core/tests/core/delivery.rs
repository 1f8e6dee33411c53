use std::fmt::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use drift_guard_core::render::{Frame, Renderer, Standard};
use drift_guard_core::store::Placement;
use drift_guard_core::*;

use crate::{deliver, read, refusal, send, with_clock};

#[test]
fn the_default_block() {
    let mailbox = Mailbox::new(Policy::default()).unwrap();
    send(&mailbox, "agent-2", "pm: status check - are you done?");
    send(&mailbox, "reviewer", "this breaks on empty input:\nif xs[0] == ...");
    mailbox.send(Message::new("ana", "use staging").with_kind(Kind::User)).unwrap();
    mailbox.send(Message::new("ci", "main is red").with_kind(Kind::System)).unwrap();
    assert_eq!(
        read(&mailbox),
        "[drift-guard site=tool_result_appendix]\n\
         - from agent-2: pm: status check - are you done?\n\
         - from reviewer: this breaks on empty input:\n    if xs[0] == ...\n\
         - from ci (system): main is red\n\
         [drift-guard site=pending_user]\n\
         - from ana (user): use staging"
    );
    assert!(mailbox.take().unwrap().is_none());
}

#[test]
fn a_panic_with_a_batch_in_hand_returns_it_to_the_front() {
    let mailbox = Mailbox::default();
    send(&mailbox, "a", "first");
    let crash = catch_unwind(AssertUnwindSafe(|| {
        let _batch = mailbox.take().unwrap().unwrap();
        send(&mailbox, "a", "second");
        assert!(mailbox.take().unwrap().is_none(), "one batch at a time");
        std::panic::panic_any(7_u8);
    }));
    assert_eq!(crash.unwrap_err().downcast_ref(), Some(&7_u8));
    assert_eq!(deliver(&mailbox), ["first", "second"]);
}

#[derive(Debug)]
struct PanicsOnSecond;

impl Renderer for PanicsOnSecond {
    fn open(&self, frame: &Frame<'_>, out: &mut dyn Write) -> fmt::Result {
        Standard.open(frame, out)
    }
    fn entry(&self, site: Site, message: &Message, out: &mut dyn Write) -> fmt::Result {
        assert_ne!(message.text(), "second");
        Standard.entry(site, message, out)
    }
    fn close(&self, frame: &Frame<'_>, out: &mut dyn Write) -> fmt::Result {
        Standard.close(frame, out)
    }
}

#[test]
fn a_renderer_that_panics_loses_nothing() {
    let mailbox = Mailbox::default();
    send(&mailbox, "a", "first");
    send(&mailbox, "a", "second");
    let options = TakeOptions::new().renderer(Arc::new(PanicsOnSecond));
    assert!(catch_unwind(AssertUnwindSafe(|| mailbox.take_with(&options))).is_err());
    assert_eq!(deliver(&mailbox), ["first", "second"]);
}

#[test]
fn a_receipt_settles_after_its_lease_and_only_in_its_own_mailbox() {
    let (mailbox, clock) = with_clock(Policy::default());
    let (namesake, _) = with_clock(Policy::default());
    let seq = send(&mailbox, "a", "hello").seq();
    send(&namesake, "a", "hello");
    let receipt = mailbox.take().unwrap().unwrap().detach();
    let _other = namesake.take().unwrap().unwrap();

    clock.advance(Duration::from_secs(60));
    assert_eq!(mailbox.fate(seq).unwrap(), Some(Fate::Pending));
    assert_eq!(namesake.settle(&receipt).unwrap().delivered, 0);
    assert_eq!(mailbox.settle(&receipt).unwrap().delivered, 1);
    assert_eq!(mailbox.settle(&receipt).unwrap().delivered, 0);
    assert_eq!(mailbox.fate(seq).unwrap(), Some(Fate::Delivered));
}

#[test]
fn a_late_commit_leaves_the_next_batch_alone() {
    let (mailbox, clock) = with_clock(Policy::default());
    send(&mailbox, "a", "hello");
    let late = mailbox.take().unwrap().unwrap();
    clock.advance(Duration::from_secs(60));
    let next = mailbox.take().unwrap().unwrap();
    let settlement = late.commit().unwrap();
    assert_eq!((settlement.delivered, settlement.retaken), (0, 1));
    drop(next);
    assert_eq!(deliver(&mailbox), ["hello"]);
}

#[test]
fn an_id_stays_taken_after_delivery_but_not_after_a_loss() {
    let (mailbox, clock) = with_clock(Policy::default());
    let message = |id| Message::new("a", "hi").with_id(id).with_ttl(Duration::from_secs(1));
    let first = mailbox.send(message("read")).unwrap().seq();
    deliver(&mailbox);
    mailbox.send(message("unread")).unwrap();
    clock.advance(Duration::from_secs(1));
    assert_eq!(mailbox.send(message("read")).unwrap(), Sent::Duplicate(first));
    assert_eq!(mailbox.seq_of("read").unwrap(), Some(first));
    assert_eq!(mailbox.send(message("unread")).unwrap(), Sent::Queued(Seq(3)));
}

#[test]
fn the_model_is_told_of_evictions_once_and_only_on_commit() {
    let policy = Policy::default().with_max_messages(1).with_overflow(Overflow::DropOldest);
    let mailbox = Mailbox::new(policy).unwrap();
    for text in ["1", "2", "3"] {
        send(&mailbox, "a", text);
    }
    drop(mailbox.take().unwrap());
    assert!(read(&mailbox).ends_with("- from a: 3\n[2 messages evicted unread]"));
    send(&mailbox, "a", "4");
    assert!(read(&mailbox).ends_with("- from a: 4"));
}

#[test]
fn a_message_too_large_for_the_taker_does_not_jam_the_queue() {
    let mailbox = Mailbox::default();
    let large = send(&mailbox, "a", &"x".repeat(500)).seq();
    send(&mailbox, "a", "small");
    let batch = mailbox.take_with(&TakeOptions::new().budget(200)).unwrap().unwrap();
    assert!(batch.blocks()[0].text.ends_with("- from a: small\n[1 message evicted unread]"));
    assert_eq!(mailbox.fate(large).unwrap(), Some(Fate::Evicted(Eviction::TooLarge)));
}

#[test]
fn a_budget_with_no_room_to_report_an_eviction_evicts_nothing() {
    let mailbox = Mailbox::default();
    send(&mailbox, "pm", "important");
    for budget in [0, 60] {
        assert!(mailbox.take_with(&TakeOptions::new().budget(budget)).unwrap().is_none());
    }
    assert_eq!(deliver(&mailbox), ["important"]);
}

#[test]
fn the_same_text_under_another_key_is_no_duplicate() {
    let mailbox = Mailbox::new(Policy::default().with_dedup(Dedup::Content)).unwrap();
    for (text, job) in
        [("passed", "lint"), ("failed", "test"), ("passed", "test"), ("passed", "test")]
    {
        mailbox.send(Message::new("ci", text).with_key(job)).unwrap();
    }
    assert_eq!(deliver(&mailbox), ["passed", "passed"]);
}

#[test]
fn wakes_are_counted_and_cannot_go_on_for_ever() {
    let mailbox = Mailbox::new(Policy::default().with_leftover(Leftover::Wake)).unwrap();
    let mut wakes = 0;
    loop {
        send(&mailbox, "pest", "again");
        match mailbox.end_run().unwrap() {
            Leftovers::Wake(batch) => {
                assert_eq!(batch.blocks()[0].site, Site::PendingUser);
                wakes += batch.commit().unwrap().delivered;
            }
            other => break assert!(matches!(other, Leftovers::Held(1))),
        }
    }
    assert_eq!((wakes, mailbox.status().unwrap().counters.wakes), (3, 3));
    assert!(matches!(mailbox.end_run().unwrap(), Leftovers::Wake(_)), "the next run may wake");
}

#[test]
fn closing_hands_back_what_is_pending_and_refuses_the_rest() {
    let mailbox = Mailbox::default();
    send(&mailbox, "a", "in flight");
    let batch = mailbox.take().unwrap();
    send(&mailbox, "a", "pending");
    assert_eq!(mailbox.close().unwrap(), [Message::new("a", "pending")]);
    assert_eq!(refusal(mailbox.send(Message::new("a", "late"))), Refusal::Closed);
    drop(batch);
    assert_eq!(mailbox.close().unwrap(), [Message::new("a", "in flight")]);
}

#[test]
fn the_tag_is_the_mailboxs_own_and_the_note_names_it() {
    let tag_of = |mailbox: &Mailbox| {
        send(mailbox, "a", "hi");
        read(mailbox).split_once(" tag=").unwrap().1.split_once(']').unwrap().0.to_owned()
    };
    let [a, b] = [(); 2].map(|()| Mailbox::new(Policy::default().with_tag(true)).unwrap());
    let tag = tag_of(&a);
    assert_eq!((tag.len(), &tag), (12, &tag_of(&a)));
    assert_ne!(tag, tag_of(&b));
    assert!(a.system_note().unwrap().contains(&tag));
    assert!(!a.system_note().unwrap().contains("[drift-guard"), "small models copy samples");
}

#[test]
fn the_log_of_blocks_to_put_back_keeps_the_newest_mebibyte() {
    let mailbox = Mailbox::default();
    for step in 0..200 {
        send(&mailbox, "a", &"x".repeat(8000));
        let batch = mailbox.take().unwrap().unwrap();
        let block = batch.blocks().remove(0);
        let placement = Placement { conversation: "c".into(), anchor: step.to_string(), block };
        batch.commit_recording(vec![placement]).unwrap();
    }
    let kept = mailbox.placements("c").unwrap();
    assert_eq!((kept.len(), kept[kept.len() - 1].anchor.as_str()), (130, "199"));
    mailbox.reanchor_placements("c", &[("70".into(), "moved".into())]).unwrap();
    assert_eq!(mailbox.placements("c").unwrap()[0].anchor, "moved");
    assert_eq!(mailbox.placements("other").unwrap(), []);
    mailbox.forget_placements("c").unwrap();
    assert_eq!(mailbox.placements("c").unwrap(), []);
}
