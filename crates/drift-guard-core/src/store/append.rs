//! Mail that a store may accept with no transaction, so that many senders need not take turns.
//!
//! The rules say beforehand how much of it needs no decision. The store counts that down, numbers
//! each message, and has the next transaction [fold](super::Head::fold) them in.

use super::feed::{Happening, News, Topics};
use super::head::Load;
use crate::{Fate, Message, Seq, Timestamp};

/// How much [`Plain`] mail a mailbox would queue, whoever sends it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Allowance {
    /// In all.
    pub load: Load,
    /// The greatest [`Message::size`] of one.
    pub largest: usize,
}

/// A message that replaces no other, never expires and is only text. One with an id can be appended only if no
/// other message holds that id.
#[derive(Clone, Copy, Debug)]
pub struct Plain<'a> {
    /// The message.
    pub message: &'a Message,
    /// When it is sent, if that does not go by the store's clock.
    pub at: Option<Timestamp>,
}

impl<'a> Plain<'a> {
    pub(crate) fn of(message: &'a Message, at: Option<Timestamp>) -> Option<Self> {
        (message.key().is_none() && message.ttl().is_none() && !message.has_notes())
            .then_some(Self { message, at })
    }

    /// What its append adds to the feed. The store sets the time, unless the message has its own.
    pub fn news(self, seq: Seq) -> News {
        let (sender, kind) = (self.message.sender().into(), self.message.kind());
        let at = self.at.unwrap_or(Timestamp::from_millis(0));
        let event = Happening { seq, fate: Fate::Pending, sender, kind, at, edited: false };
        News { topics: Topics::MAIL, events: vec![event] }
    }
}

/// A message has been queued by an append.
#[derive(Clone, Copy, Debug)]
pub struct Appended {
    /// Its number.
    pub seq: Seq,
    /// The mailbox's [epoch](super::Head::epoch).
    pub epoch: u64,
}
