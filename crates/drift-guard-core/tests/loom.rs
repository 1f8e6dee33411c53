//! Every interleaving of a few small races. `scripts/suites/loom` runs them.
#![cfg(drift_guard_loom)]

use std::time::Duration;

use drift_guard_core::*;
use loom::thread;

fn race(test: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(test);
}

fn hello() -> Message {
    Message::new("a", "hello")
}

fn spawn<T: 'static>(
    mailbox: &Mailbox,
    run: impl FnOnce(Mailbox) -> T + 'static,
) -> thread::JoinHandle<T> {
    let mailbox = mailbox.clone();
    thread::spawn(move || run(mailbox))
}

fn deliver(mailbox: Mailbox) -> usize {
    mailbox.take().unwrap().map_or(0, |batch| batch.commit().unwrap().delivered)
}

/// Loom's waits never time out, so a lost wake-up shows as a deadlock.
fn full_and_blocking() -> Mailbox {
    let policy = Policy::default().with_overflow(Overflow::Block).with_max_messages(1);
    let mailbox = Mailbox::new(policy.with_block_timeout(Duration::MAX)).unwrap();
    mailbox.send(hello()).unwrap();
    mailbox
}

#[test]
fn a_send_that_races_a_take_is_delivered_once() {
    race(|| {
        let mailbox = Mailbox::default();
        let sender = spawn(&mailbox, |mailbox| mailbox.send(hello()).unwrap());
        let early = deliver(mailbox.clone());
        sender.join().unwrap();
        assert_eq!(early + deliver(mailbox), 1);
    });
}

#[test]
fn two_takers_and_a_dropped_batch_deliver_once() {
    race(|| {
        let mailbox = Mailbox::default();
        mailbox.send(hello()).unwrap();
        let dropper = spawn(&mailbox, |mailbox| drop(mailbox.take().unwrap()));
        let taker = spawn(&mailbox, deliver);
        dropper.join().unwrap();
        assert_eq!(taker.join().unwrap() + deliver(mailbox), 1);
    });
}

#[test]
fn a_send_that_races_close_is_refused_or_handed_back() {
    race(|| {
        let mailbox = Mailbox::default();
        let sender = spawn(&mailbox, |mailbox| mailbox.send(hello()).is_ok());
        let returned = mailbox.close().unwrap().len();
        assert_eq!(returned, usize::from(sender.join().unwrap()));
    });
}

#[test]
fn mail_that_races_close_is_delivered_or_handed_back() {
    race(|| {
        let mailbox = Mailbox::default();
        mailbox.send(hello()).unwrap();
        let taker = spawn(&mailbox, deliver);
        assert_eq!(mailbox.close().unwrap().len() + taker.join().unwrap(), 1);
    });
}

#[test]
fn a_commit_wakes_a_blocked_sender() {
    race(|| {
        let mailbox = full_and_blocking();
        let sender = spawn(&mailbox, |mailbox| mailbox.send(hello()).unwrap());
        assert_eq!(deliver(mailbox), 1);
        assert_eq!(sender.join().unwrap(), Sent::Queued(Seq(2)));
    });
}

#[test]
fn close_wakes_two_blocked_senders() {
    race(|| {
        let mailbox = full_and_blocking();
        let senders = [(); 2].map(|()| spawn(&mailbox, |mailbox| mailbox.send(hello())));
        assert_eq!(mailbox.close().unwrap().len(), 1);
        for sender in senders {
            assert!(matches!(sender.join().unwrap(), Err(Error::Refused(Refusal::Closed))));
        }
    });
}

#[test]
fn a_send_wakes_an_idle_agent() {
    race(|| {
        let mailbox = Mailbox::default();
        let agent = spawn(&mailbox, |mailbox| mailbox.wait(None).unwrap());
        mailbox.send(hello()).unwrap();
        assert_eq!(agent.join().unwrap(), Waited::Mail);
    });
}

#[test]
fn a_release_wakes_a_worker_for_mail_that_came_during_the_run() {
    race(|| {
        let boxes = Registry::default();
        let mailbox = boxes.get("a").unwrap();
        let running = mailbox.claim().unwrap().unwrap();
        let worker = thread::spawn(move || boxes.next_claim(None).unwrap().is_some());
        mailbox.send(hello()).unwrap();
        drop(running);
        assert!(worker.join().unwrap());
    });
}

#[test]
fn a_cancel_and_a_take_have_one_winner() {
    race(|| {
        let mailbox = Mailbox::default();
        let seq = mailbox.send(hello()).unwrap().seq();
        let taker = spawn(&mailbox, deliver);
        let was_cancelled = mailbox.cancel(seq).unwrap().is_done();
        assert_eq!(taker.join().unwrap(), usize::from(!was_cancelled));
    });
}

#[test]
fn a_take_has_the_new_text_exactly_if_the_edit_says_so() {
    race(|| {
        let mailbox = Mailbox::default();
        let seq = mailbox.send(hello()).unwrap().seq();
        let editor = spawn(&mailbox, move |mailbox| mailbox.edit(seq, "new").unwrap().is_done());
        let batch = mailbox.take().unwrap().unwrap();
        let is_new = batch.entries().any(|entry| entry.message.text() == "new");
        batch.commit().unwrap();
        assert_eq!(editor.join().unwrap(), is_new);
    });
}
