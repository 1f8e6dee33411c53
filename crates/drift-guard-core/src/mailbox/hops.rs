//! Giving a message its hop count, from what its sender has read.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use foldhash::HashSet;

use super::{Access, Mailbox};
use crate::per_store::{PerStore, StoreId};
use crate::store::Store;
use crate::{Error, Kind, Message, Result, StoreErrorKind};

/// After so many sends in a row from senders that had read nothing, this process is taken for a
/// program that may send thousands a second, and each look at a store would double its cost.
const MISSES_OF_A_PROGRAM: u32 = 16;
/// It then looks only this often, but always for a sender that it knows to have read mail.
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);
const MAX_READERS: usize = 16_384;

static SENDERS: PerStore<Senders> = PerStore::new();

/// What this process knows of one store's senders.
struct Senders {
    /// Keeps another store from getting this one's id.
    store: Weak<dyn Store>,
    readers: HashSet<Arc<str>>,
    misses_in_a_row: u32,
    looked_at: Instant,
}

impl Mailbox {
    /// Says that the agent's user has spoken, so that its next messages count their hops from 1 again.
    /// An adapter does this at each prompt, and so does mail from the user.
    pub fn user_spoke(&self) -> Result<()> {
        self.transact(Access::Late, |txn| {
            txn.head.hops_read = 0;
            Ok(())
        })
    }

    pub(super) fn hops_of(&self, message: &Message) -> Result<u32> {
        let sender = message.sender();
        if message.kind() == Kind::User || self.with_senders(|it| it.can_skip(sender)) == Some(true)
        {
            return Ok(1);
        }
        let Some(theirs) = self.find_neighbour(sender) else { return Ok(1) };
        let read = match theirs.transact(Access::Look, |txn| Ok(txn.head.hops_read)) {
            // Trouble with the sender's mailbox must not stop its mail. If it is the store's, the
            // send meets it too.
            Err(Error::Store(error)) if error.kind() != StoreErrorKind::Down => 0,
            read => read?,
        };
        self.with_senders(|it| {
            it.misses_in_a_row = if read == 0 { it.misses_in_a_row.saturating_add(1) } else { 0 };
            it.looked_at = Instant::now();
        });
        Ok(read.saturating_add(1))
    }

    /// Notes that this mailbox's agent has read mail since its user spoke.
    pub(super) fn note_reader(&self) {
        self.with_senders(|it| {
            if it.readers.len() == MAX_READERS {
                it.readers.clear();
            }
            it.readers.insert(self.shared_name());
        });
    }

    /// `None` in memory, where a look is cheap.
    fn with_senders<T>(&self, work: impl FnOnce(&mut Senders) -> T) -> Option<T> {
        let store = self.store()?;
        SENDERS.with(|all| {
            if !all.contains_key(&StoreId::of(store)) {
                all.retain(|_, it| it.store.strong_count() > 0);
            }
            Some(work(all.entry(StoreId::of(store)).or_insert_with(|| Senders {
                store: Arc::downgrade(store),
                readers: HashSet::default(),
                misses_in_a_row: 0,
                looked_at: Instant::now(),
            })))
        })
    }
}

impl Senders {
    fn can_skip(&self, sender: &str) -> bool {
        self.misses_in_a_row >= MISSES_OF_A_PROGRAM
            && self.looked_at.elapsed() < BETWEEN_LOOKS
            && !self.readers.contains(sender)
    }
}
