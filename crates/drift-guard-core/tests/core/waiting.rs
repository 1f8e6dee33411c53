use std::thread;
use std::time::Duration;

use drift_guard_core::*;
use tokio::time::{Instant, timeout};

use crate::{deliver, refusal, send};

const SECOND: Duration = Duration::from_secs(1);

fn full_and_blocking(block_timeout: Duration) -> Mailbox {
    let policy = Policy::default().with_overflow(Overflow::Block).with_max_messages(1);
    let mailbox = Mailbox::new(policy.with_block_timeout(block_timeout)).unwrap();
    send(&mailbox, "a", "first");
    mailbox
}

#[test]
fn a_blocked_sender_times_out_and_is_counted_once() {
    let mailbox = full_and_blocking(Duration::from_millis(5));
    assert!(matches!(refusal(mailbox.send(Message::new("a", "x"))), Refusal::TimedOut { .. }));
    assert_eq!(mailbox.status().unwrap().counters.refused, 1);
    assert!(matches!(refusal(mailbox.try_send(Message::new("a", "x"))), Refusal::Full { .. }));
}

#[test]
fn a_blocked_sender_can_give_up() {
    let mailbox = full_and_blocking(Duration::MAX);
    let mut asked = 0;
    let answer = mailbox.send_while(Message::new("a", "x"), || {
        asked += 1;
        asked < 2
    });
    assert!(matches!(refusal(answer), Refusal::TimedOut { .. }));
    assert_eq!(deliver(&mailbox), ["first"]);
}

#[test]
fn threads_wait_for_mail_and_for_its_fate() {
    let mailbox = Mailbox::default();
    assert_eq!(mailbox.wait(Some(Duration::ZERO)).unwrap(), Waited::TimedOut);
    thread::scope(|scope| {
        let agent = scope.spawn(|| (mailbox.wait(None).unwrap(), deliver(&mailbox)));
        let seq = send(&mailbox, "a", "hi").seq();
        assert_eq!(mailbox.wait_for_fate(seq, None).unwrap(), Some(Fate::Delivered));
        assert_eq!(agent.join().unwrap(), (Waited::Mail, vec!["hi".to_owned()]));
    });
    let seq = send(&mailbox, "a", "unread").seq();
    assert_eq!(mailbox.wait_for_fate(seq, Some(Duration::ZERO)).unwrap(), Some(Fate::Pending));
}

#[tokio::test(start_paused = true)]
async fn a_blocked_task_gets_in_once_a_batch_is_committed() {
    let mailbox = full_and_blocking(30 * SECOND);
    let start = Instant::now();
    let (sent, ()) = tokio::join!(mailbox.send_async(Message::new("a", "second")), async {
        let batch = mailbox.take_async(&TakeOptions::new()).await.unwrap().unwrap();
        tokio::time::sleep(SECOND).await;
        batch.commit_async().await.unwrap();
    });
    assert_eq!((sent.unwrap(), start.elapsed()), (Sent::Queued(Seq(2)), SECOND));

    let answer = mailbox.send_async(Message::new("a", "third")).await;
    assert!(matches!(refusal(answer), Refusal::TimedOut { .. }));
    assert_eq!(start.elapsed(), 31 * SECOND);
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_send_queues_nothing() {
    let mailbox = full_and_blocking(30 * SECOND);
    assert!(timeout(SECOND, mailbox.send_async(Message::new("a", "cancelled"))).await.is_err());
    assert_eq!(deliver(&mailbox), ["first"]);
    assert_eq!(mailbox.wait_async(Some(SECOND)).await.unwrap(), Waited::TimedOut);
}

#[tokio::test(start_paused = true)]
async fn closing_wakes_everyone_at_once() {
    let mailbox = full_and_blocking(30 * SECOND);
    let _batch = mailbox.take().unwrap();
    let start = Instant::now();
    let (sent, waited, closed, ()) = tokio::join!(
        mailbox.send_async(Message::new("a", "x")),
        mailbox.wait_async(None),
        mailbox.closed(),
        async {
            tokio::time::sleep(SECOND).await;
            mailbox.close().unwrap();
        }
    );
    closed.unwrap();
    assert_eq!((refusal(sent), waited.unwrap()), (Refusal::Closed, Waited::Closed));
    assert_eq!(start.elapsed(), SECOND);
}

#[derive(Debug)]
struct TokioClock(Instant);

impl Clock for TokioClock {
    fn now(&self) -> Timestamp {
        Timestamp::from_millis(1 + self.0.elapsed().as_millis() as u64)
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_notices_an_expiry_and_the_end_of_a_lease() {
    let start = Instant::now();
    let mailbox =
        Mailbox::builder().clock(std::sync::Arc::new(TokioClock(start))).open("a").unwrap();
    let seq = mailbox.send(Message::new("a", "brief").with_ttl(5 * SECOND)).unwrap().seq();
    assert_eq!(mailbox.wait_for_fate_async(seq, None).await.unwrap(), Some(Fate::Expired));
    assert_eq!(start.elapsed(), 5 * SECOND);

    send(&mailbox, "a", "abandoned");
    let _receipt = mailbox.take().unwrap().unwrap().detach();
    assert_eq!(mailbox.wait_async(None).await.unwrap(), Waited::Mail);
    assert_eq!(start.elapsed(), 65 * SECOND);
}
