//! An item of a store's feed, as bytes. Like a record, it ends with a checksum.

use drift_guard_core::store::{Change, News, Place, StoreResult, Topics};

use super::record;
use crate::format::{Unknown, stored};

pub(crate) fn encode_news(news: &News) -> StoreResult<Vec<u8>> {
    record::encode(&[], &stored::News::from(news), &Unknown::default())
}

/// An item that cannot be read must not stop the feed, and says that anything may have changed.
pub(crate) fn change(place: Place, mailbox: String, item: &[u8]) -> Change {
    let json = record::verify(&[], item).ok();
    let stored = json.and_then(|json| serde_json::from_slice::<stored::News>(json).ok());
    let news = stored.map_or(News { topics: Topics::ALL, events: Vec::new() }, News::from);
    Change { place, mailbox, news }
}
