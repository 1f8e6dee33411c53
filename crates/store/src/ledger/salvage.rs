//! Reading what mail can still be read of a damaged mailbox.

use drift_guard_core::store::{Salvage, StoreResult};

use super::keys::{self, Span};
use super::record::decode;
use super::{End, Query, Source};
use crate::format::Unknown;
use crate::format::stored::{self, each};

/// It trusts no root, count or index, and goes by each record's own checksum.
pub(super) fn salvage(source: &mut dyn Source) -> StoreResult<Salvage> {
    let pending = [keys::entries(false), keys::entries(true)];
    let queries = [keys::LENT, keys::FLIGHT, &pending[0], &pending[1]].map(|prefix| Query {
        span: Span::under(prefix),
        from: End::Low,
        limit: i32::MAX as usize,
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
    Ok(found)
}
