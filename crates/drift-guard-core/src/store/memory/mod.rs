//! The ledger of a mailbox that lives in one process.

mod board;
mod chain;
mod history;
mod log;
mod queue;
mod ranking;
mod senders;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use board::Board;
use foldhash::HashMap;
use history::History;
use log::Log;
use queue::Queue;

use super::{
    Class, Conversation, Finished, Happening, Ledger, Load, Measure, Parked, Pick, Slot,
    StoreResult,
};
use crate::{Attachment, Entry, Fate, Seq, Timestamp, Undeliverable};

/// Allocates on first use, so that a mailbox that never had mail stays small.
#[derive(Debug, Default)]
pub(crate) struct Memory(Option<Box<Tables>>);

#[derive(Debug, Default)]
struct Tables {
    queue: Option<Box<Queue>>,
    history: History,
    log: Log,
    flight: Option<Arc<[Entry]>>,
    rare: Option<Box<Rare>>,
}

/// What most mailboxes never have.
#[derive(Debug, Default)]
struct Rare {
    lent: HashMap<u64, Arc<[Entry]>>,
    conversations: HashMap<String, Conversation>,
    parked: Option<Parked>,
    undeliverable: Vec<Undeliverable>,
    files: HashMap<Seq, Vec<Attachment>>,
    spare_files: BTreeMap<Seq, usize>,
}

fn shares_of(entries: &[Entry]) -> HashMap<Box<str>, Load> {
    let mut shares = HashMap::<Box<str>, Load>::default();
    for Entry { message, .. } in entries {
        match shares.get_mut(message.sender()) {
            Some(share) => *share = *share + Load::of(message),
            None => drop(shares.insert(message.sender().into(), Load::of(message))),
        }
    }
    shares
}

impl Memory {
    fn tables(&mut self) -> &mut Tables {
        self.0.get_or_insert_default()
    }

    fn rare(&mut self) -> &mut Rare {
        self.tables().rare.get_or_insert_default()
    }

    fn queue(&mut self) -> &mut Queue {
        self.tables().queue.get_or_insert_default()
    }
}

impl Ledger for Memory {
    fn now(&mut self) -> StoreResult<Timestamp> {
        Ok(Timestamp::now())
    }

    fn find(&mut self, pick: Pick<'_>) -> StoreResult<Option<Slot>> {
        Ok(self.queue().find(pick).map(|index| Slot(index as u64)))
    }

    fn get(&mut self, slot: Slot) -> StoreResult<&Entry> {
        Ok(self.queue().get(slot.0 as usize))
    }

    fn list(&mut self, limit: usize) -> StoreResult<Vec<Entry>> {
        Ok(if limit == 0 { Vec::new() } else { self.queue().list(limit) })
    }

    fn list_from(&mut self, first: Seq) -> StoreResult<Vec<Entry>> {
        Ok(self.queue().list_from(first))
    }

    fn replace(&mut self, slot: Slot, entry: Entry) -> StoreResult<()> {
        self.queue().replace(slot.0 as usize, entry);
        Ok(())
    }

    fn push(&mut self, entry: Entry) -> StoreResult<()> {
        self.queue().push(entry);
        Ok(())
    }

    fn restore(&mut self, entries: Vec<Entry>) -> StoreResult<()> {
        self.queue().restore(entries);
        Ok(())
    }

    fn remove(&mut self, slot: Slot) -> StoreResult<Entry> {
        Ok(self.queue().remove(slot.0 as usize))
    }

    fn rotate(&mut self, class: Class) -> StoreResult<()> {
        self.queue().rotate(class);
        Ok(())
    }

    fn load_of(&mut self, sender: &str, users: bool) -> StoreResult<Load> {
        Ok(self.queue().groups[usize::from(users)].senders.load_of(sender))
    }

    fn heaviest(&mut self, measure: Measure, users: bool) -> StoreResult<Option<(Arc<str>, Load)>> {
        Ok(self.queue().groups[usize::from(users)].senders.heaviest(measure))
    }

    fn flight(&mut self) -> StoreResult<Arc<[Entry]>> {
        Ok(self.tables().flight.clone().unwrap_or_default())
    }

    fn in_flight_of(&mut self, senders: [&str; 2]) -> StoreResult<[Load; 2]> {
        if self.queue().flight_shares.is_empty() {
            self.queue().flight_shares = shares_of(&self.flight()?);
        }
        let shares = &self.queue().flight_shares;
        Ok(senders.map(|sender| shares.get(sender).copied().unwrap_or_default()))
    }

    fn set_flight(&mut self, entries: Option<Arc<[Entry]>>) -> StoreResult<()> {
        let tables = self.tables();
        tables.flight = entries;
        // The backlog is gone: give back what it took.
        tables.queue.take_if(|queue| queue.is_empty());
        if let Some(queue) = &mut tables.queue {
            queue.flight_shares.clear();
        }
        Ok(())
    }

    fn id_owner(&mut self, id: &str) -> StoreResult<Option<Seq>> {
        Ok(self.tables().history.id_owner(id))
    }

    fn claim_id(&mut self, id: &str, owner: Seq) -> StoreResult<()> {
        self.tables().history.claim_id(id, owner);
        Ok(())
    }

    fn free_id(&mut self, id: &str, owner: Seq) -> StoreResult<()> {
        self.tables().history.free_id(id, owner);
        Ok(())
    }

    fn remember(
        &mut self,
        seq: Seq,
        record: Finished,
        id: Option<&str>,
        keep: usize,
    ) -> StoreResult<()> {
        self.tables().history.remember(seq, record, id, keep);
        Ok(())
    }

    fn recall(&mut self, seq: Seq) -> StoreResult<Option<Fate>> {
        Ok(self.tables().history.recall(seq))
    }

    fn finished(&mut self, first: Seq, limit: usize) -> StoreResult<Vec<(Seq, Finished)>> {
        Ok(self.0.as_ref().map(|tables| tables.history.finished(first, limit)).unwrap_or_default())
    }

    fn files(&mut self, seq: Seq) -> StoreResult<Vec<Attachment>> {
        Ok(self.rare().files.get(&seq).cloned().unwrap_or_default())
    }

    fn set_files(&mut self, seq: Seq, files: Option<Vec<Attachment>>) -> StoreResult<()> {
        match files {
            Some(files) => self.rare().files.insert(seq, files),
            None => self.rare().files.remove(&seq),
        };
        Ok(())
    }

    fn spare_files(&mut self, seq: Seq, bytes: usize) -> StoreResult<()> {
        self.rare().spare_files.insert(seq, bytes);
        Ok(())
    }

    fn drop_oldest_spare_files(&mut self) -> StoreResult<Option<usize>> {
        let Some((seq, bytes)) = self.rare().spare_files.pop_first() else { return Ok(None) };
        self.set_files(seq, None).map(|()| Some(bytes))
    }

    fn lent(&mut self, number: u64) -> StoreResult<Arc<[Entry]>> {
        Ok(self.rare().lent.get(&number).cloned().unwrap_or_default())
    }

    fn set_lent(&mut self, number: u64, entries: Option<Arc<[Entry]>>) -> StoreResult<()> {
        match entries {
            Some(entries) => self.rare().lent.insert(number, entries),
            None => self.rare().lent.remove(&number),
        };
        Ok(())
    }

    fn conversation(&mut self, name: &str) -> StoreResult<Option<Conversation>> {
        Ok(self.rare().conversations.get(name).cloned())
    }

    fn set_conversation(&mut self, name: &str, new: Option<Conversation>) -> StoreResult<()> {
        match new {
            Some(new) => self.rare().conversations.insert(name.to_owned(), new),
            None => self.rare().conversations.remove(name),
        };
        Ok(())
    }

    fn idlest_conversation(&mut self) -> StoreResult<Option<(String, Timestamp)>> {
        let uses = self.rare().conversations.iter().map(|(name, it)| (it.used_at, name));
        Ok(uses.min().map(|(used_at, name)| (name.clone(), used_at)))
    }

    fn parked(&mut self) -> StoreResult<Option<Parked>> {
        Ok(self.rare().parked.clone())
    }

    fn set_parked(&mut self, parked: Option<Parked>) -> StoreResult<()> {
        self.rare().parked = parked;
        Ok(())
    }

    fn undeliverable(&mut self) -> StoreResult<Vec<Undeliverable>> {
        Ok(self.rare().undeliverable.clone())
    }

    fn set_undeliverable(&mut self, messages: Vec<Undeliverable>) -> StoreResult<()> {
        self.rare().undeliverable = messages;
        Ok(())
    }

    fn add_event(&mut self, number: u64, event: Happening) -> StoreResult<()> {
        self.tables().log.events.push_back((number, event));
        Ok(())
    }

    fn drop_event(&mut self, _: u64) -> StoreResult<()> {
        self.tables().log.events.pop_front();
        Ok(())
    }

    fn events(&mut self, first: u64, limit: usize) -> StoreResult<Vec<(u64, Happening)>> {
        Ok(self.tables().log.events_from(first, limit))
    }

    fn keep(&mut self, entry: Entry) -> StoreResult<()> {
        self.tables().log.keep(entry);
        Ok(())
    }

    fn kept(&mut self, seq: Seq) -> StoreResult<Option<Entry>> {
        Ok(self.tables().log.find_kept(seq).cloned())
    }

    fn kept_from(&mut self, first: Seq) -> StoreResult<Vec<Entry>> {
        Ok(self.tables().log.kept_from(first))
    }

    fn drop_oldest_kept(&mut self) -> StoreResult<Option<Entry>> {
        Ok(self.tables().log.kept.pop_front())
    }
}
