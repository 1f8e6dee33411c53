//! The ledger of a mailbox that lives in one process.

mod chain;
mod history;
mod queue;
mod senders;

use std::sync::Arc;

use history::History;
use queue::Queue;

use super::{Ledger, Load, Measure, Pick, Placement, Slot, StoreResult};
use crate::{Entry, Fate, Seq, Timestamp};

/// Allocates on first use, so that a mailbox that never had mail stays small.
#[derive(Debug, Default)]
pub(crate) struct Memory(Option<Box<Tables>>);

#[derive(Debug, Default)]
struct Tables {
    queue: Queue,
    history: History,
    flight: Option<Arc<[Entry]>>,
    journal: Vec<Placement>,
}

impl Memory {
    fn tables(&mut self) -> &mut Tables {
        self.0.get_or_insert_default()
    }
}

impl Ledger for Memory {
    fn now(&mut self) -> StoreResult<Timestamp> {
        Ok(Timestamp::now())
    }

    fn find(&mut self, pick: Pick<'_>) -> StoreResult<Option<Slot>> {
        Ok(self
            .0
            .as_ref()
            .and_then(|tables| tables.queue.find(pick))
            .map(|index| Slot(index as u64)))
    }

    fn get(&mut self, slot: Slot) -> StoreResult<&Entry> {
        Ok(self.tables().queue.get(slot.0 as usize))
    }

    fn list(&mut self, limit: usize) -> StoreResult<Vec<Entry>> {
        Ok(self.0.as_ref().map(|tables| tables.queue.list(limit)).unwrap_or_default())
    }

    fn push(&mut self, entry: Entry) -> StoreResult<()> {
        self.tables().queue.push(entry);
        Ok(())
    }

    fn restore(&mut self, entries: Vec<Entry>) -> StoreResult<()> {
        self.tables().queue.restore(entries);
        Ok(())
    }

    fn remove(&mut self, slot: Slot) -> StoreResult<Entry> {
        Ok(self.tables().queue.remove(slot.0 as usize))
    }

    fn rotate(&mut self, urgent: bool) -> StoreResult<()> {
        self.tables().queue.rotate(urgent);
        Ok(())
    }

    fn load_of(&mut self, sender: &str) -> StoreResult<Load> {
        Ok(self.tables().queue.senders.load_of(sender))
    }

    fn heaviest(&mut self, measure: Measure) -> StoreResult<Option<(Arc<str>, Load)>> {
        Ok(self.tables().queue.senders.heaviest(measure))
    }

    fn flight(&mut self) -> StoreResult<Arc<[Entry]>> {
        Ok(self.tables().flight.clone().unwrap_or_default())
    }

    fn set_flight(&mut self, entries: Option<Arc<[Entry]>>) -> StoreResult<()> {
        self.tables().flight = entries;
        Ok(())
    }

    fn id_owner(&mut self, id: &str) -> StoreResult<Option<Seq>> {
        Ok(self.tables().history.owners.get(id).copied())
    }

    fn claim_id(&mut self, id: &str, owner: Seq) -> StoreResult<()> {
        self.tables().history.owners.insert(id.into(), owner);
        Ok(())
    }

    fn free_id(&mut self, id: &str, owner: Seq) -> StoreResult<()> {
        self.tables().history.free_id(id, owner);
        Ok(())
    }

    fn remember(&mut self, seq: Seq, fate: Fate, id: Option<&str>, keep: usize) -> StoreResult<()> {
        self.tables().history.remember(seq, fate, id, keep);
        Ok(())
    }

    fn recall(&mut self, seq: Seq) -> StoreResult<Option<Fate>> {
        Ok(self.tables().history.recall(seq))
    }

    fn journal(&mut self) -> StoreResult<Vec<Placement>> {
        Ok(self.tables().journal.clone())
    }

    fn set_journal(&mut self, journal: Vec<Placement>) -> StoreResult<()> {
        self.tables().journal = journal;
        Ok(())
    }
}
