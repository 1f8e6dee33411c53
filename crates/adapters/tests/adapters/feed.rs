use std::task::Poll;

use drift_guard_adapters::{feed, feed_channel};
use drift_guard_core::{Mailbox, Message, Overflow, Policy, TakeOptions};
use futures_util::stream;
use tokio::sync::mpsc;

use crate::support::*;

#[tokio::test]
async fn every_message_is_queued_or_reported() {
    let mailbox = Mailbox::new(Policy::default().with_max_messages(2)).unwrap();
    let mail = [peer("a").with_id("1"), peer("a").with_id("1"), peer(" "), peer("b"), peer("c")];
    let mut reports = Vec::new();
    let report = |message: Message, why| reports.push(format!("{}: {why}", message.text()));
    let fed = feed(&mailbox, stream::iter(mail), report).await;
    assert_eq!((fed.queued, fed.duplicates, fed.not_queued, fed.closed), (2, 1, 2, false));
    assert_eq!(reports[0], " : invalid text: it is empty");
    assert!(reports[1].starts_with("c: the mailbox is full"));
}

#[tokio::test(start_paused = true)]
async fn an_idle_feeder_sleeps_until_its_mailbox_closes() {
    let (mailbox, mut polls) = (Mailbox::default(), 0);
    let silent = stream::poll_fn(|_| {
        polls += 1;
        Poll::<Option<Message>>::Pending
    });
    let closer = mailbox.clone();
    tokio::spawn(async move {
        tokio::time::sleep(std::time::Duration::from_secs(600)).await;
        closer.close().unwrap();
    });
    assert!(feed(&mailbox, silent, |_, why| panic!("{why}")).await.closed);
    assert_eq!(polls, 1);
}

#[tokio::test]
async fn a_full_mailbox_holds_the_channel_back_and_a_close_loses_nothing() {
    let policy = Policy::default().with_max_messages(1).with_overflow(Overflow::Block);
    let (mailbox, (sender, mut channel)) = (Mailbox::new(policy).unwrap(), mpsc::channel(4));
    for text in ["a", "b", "c", "d"] {
        sender.send(peer(text)).await.unwrap();
    }
    let agent = async {
        mailbox.wait_async(None).await.unwrap();
        mailbox.take_async(&TakeOptions::new()).await.unwrap().unwrap().commit().unwrap();
        mailbox.wait_async(None).await.unwrap();
        mailbox.close().unwrap()
    };
    let mut reported = Vec::new();
    let feeder = feed_channel(&mailbox, &mut channel, |message, _| reported.push(message));
    let (fed, returned) = tokio::join!(feeder, agent);
    assert!(fed.closed);
    assert_eq!((returned, reported), (vec![peer("b")], vec![peer("c")]));
    assert_eq!(channel.try_recv().unwrap(), peer("d"));
}

#[tokio::test]
async fn a_store_that_is_down_is_reported() {
    let store = Shared::new();
    store.set_down(true);
    let mut reasons = Vec::new();
    let report = |_, why: drift_guard_core::Error| reasons.push(why.to_string());
    feed(&store.open(Policy::default()), stream::iter([peer("a"), peer("b")]), report).await;
    assert_eq!(reasons, ["no connection", "no connection"]);
}
