//! Eight senders and a million messages: none lost, repeated or out of order.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::thread;
use std::time::Duration;

use drift_guard_core::*;

const SENDERS: usize = 8;
const EACH: usize = 125_000;

fn mailbox() -> Mailbox {
    // No lease or timeout may run out on a slow machine.
    let patient = Duration::from_secs(3600);
    let policy = Policy::default().with_overflow(Overflow::Block).with_max_messages(4096);
    Mailbox::new(policy.with_lease(patient).with_block_timeout(patient)).unwrap()
}

fn message(sender: usize, n: usize) -> Message {
    Message::new(sender.to_string(), n.to_string())
}

/// The next number expected from each sender.
#[derive(Default)]
struct Reader([usize; SENDERS]);

impl Reader {
    fn read(&mut self, batch: &Batch) {
        for entry in batch.entries() {
            let next = &mut self.0[entry.message.sender().parse::<usize>().unwrap()];
            assert_eq!(entry.message.text().parse(), Ok(*next));
            *next += 1;
        }
    }

    fn is_done(&self) -> bool {
        self.0 == [EACH; SENDERS]
    }
}

fn assert_all_delivered(mailbox: &Mailbox) {
    let status = mailbox.status().unwrap();
    assert_eq!((status.counters.queued, status.counters.delivered), (1_000_000, 1_000_000));
    assert_eq!((status.pending, status.in_flight, status.bytes), (0, 0, 0));
}

const GIVE_UP: Option<Duration> = Some(Duration::from_secs(300));

#[test]
fn threads_with_dropped_batches() {
    let mailbox = mailbox();
    for sender in 0..SENDERS {
        let mailbox = mailbox.clone();
        thread::spawn(move || {
            (0..EACH).for_each(|n| _ = mailbox.send(message(sender, n)).unwrap())
        });
    }
    let (mut reader, mut takes) = (Reader::default(), 0);
    while !reader.is_done() {
        assert_eq!(mailbox.wait(GIVE_UP).unwrap(), Waited::Mail);
        let batch = mailbox.take().unwrap().unwrap();
        takes += 1;
        if takes % 7 != 0 {
            reader.read(&batch);
            batch.commit().unwrap();
        }
    }
    assert_all_delivered(&mailbox);
}

/// Polls `future` once, and cancels it if it has to wait.
async fn or_cancel<T>(future: impl Future<Output = T>) -> Option<T> {
    let mut future = pin!(future);
    poll_fn(|context| match future.as_mut().poll(context) {
        Poll::Ready(value) => Poll::Ready(Some(value)),
        Poll::Pending => Poll::Ready(None),
    })
    .await
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn tasks_with_cancelled_sends_and_boundaries() {
    let mailbox = mailbox();
    let senders = (0..SENDERS).map(|sender| {
        let mailbox = mailbox.clone();
        tokio::spawn(async move {
            let mut cancelled = 0;
            for n in 0..EACH {
                if or_cancel(mailbox.send_async(message(sender, n))).await.is_none() {
                    cancelled += 1;
                    mailbox.send_async(message(sender, n)).await.unwrap();
                }
            }
            cancelled
        })
    });
    let senders: Vec<_> = senders.collect();
    // Start full, so that sends are cancelled however fast this loop is.
    while mailbox.pending().unwrap() < 4096 {
        tokio::task::yield_now().await;
    }

    let (mut reader, mut takes) = (Reader::default(), 0);
    while !reader.is_done() {
        assert_eq!(mailbox.wait_async(GIVE_UP).await.unwrap(), Waited::Mail);
        takes += 1;
        let boundary = async {
            let batch = mailbox.take_async(&TakeOptions::new()).await.unwrap().unwrap();
            tokio::task::yield_now().await;
            reader.read(&batch);
            batch.commit_async().await.unwrap();
        };
        if takes % 7 == 0 { assert!(or_cancel(boundary).await.is_none()) } else { boundary.await }
    }
    let mut cancelled = 0;
    for sender in senders {
        cancelled += sender.await.unwrap();
    }
    assert!(cancelled > 0);
    assert_all_delivered(&mailbox);
}
