use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use drift_guard_core::*;

use crate::{deliver, send};

const SECOND: Duration = Duration::from_secs(1);

fn with_clock() -> (Registry, Arc<ManualClock>) {
    let clock = Arc::new(ManualClock::default());
    (Registry::with_builder(Mailbox::builder().clock(clock.clone()), 100).unwrap(), clock)
}

fn offered(boxes: &Registry) -> Option<RunClaim> {
    boxes.next_claim(Some(Duration::ZERO)).unwrap()
}

#[test]
fn one_worker_has_a_mailbox_at_a_time() {
    let (boxes, clock) = with_clock();
    let mailbox = boxes.get("a").unwrap();
    let claim = mailbox.claim().unwrap().unwrap();
    send(&mailbox, "ana", "during the run");
    clock.advance(3600 * SECOND);
    assert!(claim.is_held() && mailbox.claim().unwrap().is_none() && offered(&boxes).is_none());

    claim.release().unwrap();
    let next = offered(&boxes).expect("mail that came as the run ended gets a run");
    assert!(!next.is_takeover());
    assert_eq!(deliver(next.mailbox()), ["during the run"]);
    drop(next);
    assert!(offered(&boxes).is_none());
}

#[test]
fn the_mailbox_that_has_waited_longest_goes_first() {
    let (boxes, clock) = with_clock();
    let names: Vec<String> = (0..40).rev().map(|n| format!("chat-{n:02}")).collect();
    for name in names.iter().chain(&names[..1]) {
        send(&boxes.get(name).unwrap(), "ana", "hello");
        clock.advance(SECOND);
    }
    let claims: Vec<RunClaim> = std::iter::from_fn(|| offered(&boxes)).collect();
    assert_eq!(claims.iter().map(|claim| claim.mailbox().name()).collect::<Vec<_>>(), names);
}

#[test]
fn a_run_that_reads_nothing_is_offered_again_after_a_growing_pause() {
    let (boxes, clock) = with_clock();
    send(&boxes.get("a").unwrap(), "ana", "hello");
    drop(offered(&boxes).unwrap());
    for pause in [1, 2, 4, 8, 16, 32, 64, 64] {
        clock.advance(pause * SECOND - SECOND / 2);
        assert!(offered(&boxes).is_none());
        clock.advance(SECOND / 2);
        drop(offered(&boxes).unwrap());
    }
    let by_hand = boxes.get("a").unwrap().claim().unwrap().expect("a pause holds off no `claim`");
    deliver(by_hand.mailbox());
    send(by_hand.mailbox(), "ana", "more");
    drop(by_hand);
    assert!(offered(&boxes).is_some());
}

#[test]
fn a_batch_that_was_abandoned_needs_a_worker_when_its_lease_ends() {
    let (boxes, clock) = with_clock();
    let mailbox = boxes.get("a").unwrap();
    send(&mailbox, "ana", "hello");
    let _receipt = mailbox.take().unwrap().unwrap().detach();
    assert!(offered(&boxes).is_none());
    clock.advance(Policy::default().lease);
    assert_eq!(deliver(offered(&boxes).unwrap().mailbox()), ["hello"]);
}

#[test]
fn workers_that_wait_share_all_the_mail_and_never_a_mailbox() {
    const MESSAGES: usize = 200;
    let (boxes, read) = (Registry::default(), AtomicUsize::new(0));
    let running = [(); 5].map(|()| AtomicUsize::new(0));
    let work = || {
        loop {
            let claim = boxes.next_claim(None).unwrap().unwrap();
            let Ok(index) = claim.mailbox().name().parse::<usize>() else {
                return deliver(claim.mailbox());
            };
            assert_eq!(running[index].fetch_add(1, SeqCst), 0);
            let count = deliver(claim.mailbox()).len();
            running[index].fetch_sub(1, SeqCst);
            if read.fetch_add(count, SeqCst) + count == MESSAGES {
                (0..3).for_each(|n| _ = send(&boxes.get(&format!("stop {n}")).unwrap(), "a", "b"));
            }
        }
    };
    thread::scope(|scope| {
        (0..3).for_each(|_| drop(scope.spawn(work)));
        (0..MESSAGES).for_each(|n| _ = send(&boxes.get(&(n % 5).to_string()).unwrap(), "a", "b"));
    });
    assert_eq!(read.into_inner(), MESSAGES);
}
