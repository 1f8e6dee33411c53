//! Finding damage, and reading what mail can still be read of a damaged mailbox.

use drift_guard_core::store::{Salvage, StoreResult};

use super::keys::{self, Span};
use super::record::{decode, verify};
use super::{ALL, End, Query, Source};
use crate::format::Unknown;
use crate::format::stored::{self, each};

/// The first bytes of the keys of mail and of its indexes: each range without its end. The history,
/// the log, attachments and the blocks to put back are left out, since they are large even with no mail.
const MAIL: [[u8; 2]; 6] = [*b"KX", *b"ac", *b"de", *b"kn", *b"pt", *b"wy"];
/// Of each range. It covers a full mailbox of the default size, and bounds the cost of a deep one.
const MAX_CHECKED: usize = 1024;

pub(super) fn check(source: &mut dyn Source) -> StoreResult<()> {
    let queries = MAIL.map(|[start, end]| Query {
        span: Span { start: vec![start], end: vec![end] },
        from: End::Low,
        limit: MAX_CHECKED,
    });
    source
        .read(&queries)?
        .iter()
        .flatten()
        .try_for_each(|(key, value)| verify(key, value).map(drop))
}

/// It trusts no root, count or index, and goes by each record's own checksum.
pub(super) fn salvage(source: &mut dyn Source) -> StoreResult<Salvage> {
    let pending = [keys::entries(false), keys::entries(true)];
    let queries = [keys::LENT, keys::FLIGHT, &pending[0], &pending[1]].map(|prefix| Query {
        span: Span::under(prefix),
        from: End::Low,
        limit: ALL,
    });
    let (mut found, unknown) = (Salvage::default(), &mut Unknown::default());
    for (key, value) in source.read(&queries)?.into_iter().flatten() {
        let one = decode::<stored::Entry>(&key, &value, unknown).map(|entry| vec![entry]);
        match one.or_else(|_| decode(&key, &value, unknown)) {
            Ok(entries) => found.entries.append(&mut each(entries)),
            Err(_) => found.unreadable += 1,
        }
    }
    found.entries.sort_by_key(|entry| entry.seq);
    for entry in &mut found.entries {
        let mut files = Vec::new();
        if !entry.message.attachments().is_empty() {
            let query =
                Query { span: Span::only(&keys::files(entry.seq)), from: End::Low, limit: 1 };
            let row = source.read(&[query])?.into_iter().flatten().next();
            match row.and_then(|(key, value)| {
                decode::<Vec<stored::Attachment>>(&key, &value, unknown).ok()
            }) {
                Some(stored) => files = each(stored),
                None => found.unreadable += 1,
            }
        }
        entry.message.restore_attachments(files);
    }
    Ok(found)
}
