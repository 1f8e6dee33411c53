//! Moving messages from a stream or channel into a mailbox.

use std::pin::pin;

use drift_guard_core::{Error, Mailbox, Message, Refusal, Sent};
use futures_util::future::{Either, select};
use futures_util::{Stream, StreamExt, stream};
use tokio::sync::mpsc;

/// What a feeder did with the messages that it read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fed {
    /// Queued.
    pub queued: u64,
    /// Found to be duplicates.
    pub duplicates: u64,
    /// Handed to `not_queued`.
    pub not_queued: u64,
    /// Whether it stopped because the mailbox closed, rather than because its source ended.
    pub closed: bool,
}

/// Sends each of `source`'s messages to `mailbox`, until the source ends or the mailbox closes.
///
/// A message that is refused, is invalid, or meets a store that is down goes to `not_queued` with
/// the reason, and the feeder carries on. Under `overflow = block` it waits, and so holds the source
/// back. It sleeps until the source wakes it; only a shared mailbox is asked now and then whether
/// another process has closed it.
///
/// ```
/// # tokio::runtime::Runtime::new().unwrap().block_on(async {
/// use drift_guard_core::{Mailbox, Message};
///
/// let mailbox = Mailbox::default();
/// let source = futures_util::stream::iter([Message::new("ci", "main is red")]);
/// let report = |message: Message, why| eprintln!("mail from {}: {why}", message.sender());
/// assert_eq!(drift_guard_adapters::feed(&mailbox, source, report).await.queued, 1);
/// # });
/// ```
///
/// # Cancel safety
///
/// A message that was read but is still waiting for room is dropped unreported. To stop without
/// loss, close the mailbox or end the source. Pass `&mut source` to keep what was not read.
pub async fn feed(
    mailbox: &Mailbox,
    source: impl Stream<Item = impl Into<Message>>,
    mut not_queued: impl FnMut(Message, Error),
) -> Fed {
    let mut source = pin!(source);
    let mut closed = pin!(async {
        // A store that is down is not closed. The sends report it, and find out about a close.
        if mailbox.closed().await.is_err() {
            std::future::pending::<()>().await;
        }
    });
    let mut fed = Fed::default();
    while !fed.closed {
        let message: Message = match select(closed.as_mut(), source.next()).await {
            Either::Left(_) => return Fed { closed: true, ..fed },
            Either::Right((None, _)) => break,
            Either::Right((Some(item), _)) => item.into(),
        };
        match mailbox.send_async(message.clone()).await {
            Ok(Sent::Duplicate { .. }) => fed.duplicates += 1,
            Ok(_) => fed.queued += 1,
            Err(error) => {
                fed.not_queued += 1;
                fed.closed = matches!(error, Error::Refused(Refusal::Closed));
                not_queued(message, error);
            }
        }
        // A source that is always ready must not starve the agent that shares its thread.
        tokio::task::coop::consume_budget().await;
    }
    fed
}

/// As [`feed`], from a tokio channel. What was not read stays in the channel.
///
/// # Cancel safety
///
/// As [`feed`].
pub async fn feed_channel(
    mailbox: &Mailbox,
    channel: &mut mpsc::Receiver<impl Into<Message>>,
    not_queued: impl FnMut(Message, Error),
) -> Fed {
    feed(mailbox, stream::poll_fn(|context| channel.poll_recv(context)), not_queued).await
}
