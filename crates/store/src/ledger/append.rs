//! The stored form of mail that is appended with no transaction, and folding it into the records.

use drift_guard_core::store::{Head, Ledger, Plain, StoreResult};
use drift_guard_core::{Entry, Message, Seq};

use super::feed::encode_news;
use super::keys::{self, Span};
use super::record;
use super::view::{Item, Row};
use crate::failure::damaged;
use crate::format::{Unknown, stored};

/// An item has no key until the store has numbered it.
const UNNUMBERED: &[u8] = b"+";

/// All that a store needs to append a message.
pub(crate) struct Offer {
    pub item: Vec<u8>,
    /// What it counts toward the allowance.
    pub size: usize,
    /// Keys that must not exist, and that no other item may claim.
    pub claims: Option<Span>,
    /// In milliseconds, unless it goes by the store's clock.
    pub at: Option<u64>,
    /// For the feed, whose reader puts in the number and the time.
    pub news: Vec<u8>,
}

impl Offer {
    pub fn of(plain: Plain<'_>) -> StoreResult<Self> {
        let message = plain.message;
        Ok(Self {
            item: record::encode(UNNUMBERED, &stored::Message::from(message), &Unknown::default())?,
            size: message.size(),
            claims: message.id().map(|id| Span::under(&keys::id(id))),
            at: plain.at.map(|at| at.as_millis()),
            news: encode_news(&plain.news(Seq(0)))?,
        })
    }
}

fn message_of(item: &Item) -> StoreResult<Message> {
    record::decode::<stored::Message>(UNNUMBERED, &item.bytes, &mut Unknown::default())
        .map(Into::into)
}

pub(super) fn fold(
    mut head: Option<&mut Head>,
    ledger: &mut dyn Ledger,
    inbox: Vec<Item>,
) -> StoreResult<()> {
    inbox.iter().try_for_each(|item| match &mut head {
        Some(head) if item.seq.0 == head.counters.queued + 1 => {
            head.fold(ledger, &message_of(item)?, item.at)
        }
        _ => Err(damaged("its newest messages do not match their numbers")),
    })
}

/// The record of the pending message that `item` would become, for a salvage. A damaged item makes
/// a damaged record.
pub(crate) fn as_record(item: &Item) -> Row {
    let key = keys::entry(keys::slot(item.seq, false));
    let value = message_of(item).and_then(|message| {
        let mut entry = Entry::new(item.seq, message);
        entry.sent_at = Some(item.at);
        record::encode(&key, &stored::Entry::from(&entry), &Unknown::default())
    });
    (key, value.unwrap_or_default())
}
