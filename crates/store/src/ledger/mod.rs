//! The core's [`Ledger`], written once over ordered records.
//!
//! A store supplies a [`Source`] to read from, calls [`run`], and then saves the [`View`]'s root
//! and changes atomically.

pub(crate) mod append;
mod feed;
mod keys;
mod lanes;
mod record;
mod records;
mod root;
mod salvage;
mod upgrade;
mod view;

use std::sync::Arc;

pub(crate) use drift_guard_core::store::FEED_LENGTH;
use drift_guard_core::store::{
    Class, Conclusion, Conversation, Finished, Happening, Head, Intent, Ledger, Load, Measure,
    News, Operation, Parked, Pick, Salvage, Slot, StoreResult,
};
use drift_guard_core::{Attachment, Entry, Fate, Seq, Timestamp, Undeliverable};
pub(crate) use feed::change;
use keys::Key;
pub(crate) use keys::{ROOT, Span};
#[cfg(feature = "sqlite")]
pub(crate) use record::verify;
use records::Records;
pub(crate) use records::Source;
use root::{Marks, Root};
pub(crate) use view::{End, Item, Query, Row, Terms, View};

use crate::failure::damaged;
use crate::format::Unknown;
use crate::format::stored::{self, each};

/// As a limit, one that every database can take.
const ALL: usize = i32::MAX as usize;

/// What the store must do to end the transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Unchanged,
    Save,
    Erase,
}

/// Runs `operation` once, leaving its writes in `view`.
pub(crate) fn run(
    source: &mut dyn Source,
    view: &mut View,
    intent: Intent,
    operation: &mut Operation<'_>,
) -> StoreResult<Outcome> {
    let mut unknown = Unknown::default();
    let root = view.root.as_deref().filter(|_| intent != Intent::Salvage);
    let mut root = root.map(|root| Root::decode(root, &mut unknown)).transpose()?;
    view.had_first_format = root.as_ref().is_some_and(Root::has_first_format);
    let first_root = view.root.as_ref().filter(|_| view.had_first_format).cloned();
    let is_upgraded = first_root.is_some();
    let inbox = std::mem::take(&mut view.inbox);
    let has_folded = !inbox.is_empty();
    let mut records = Records::new(source, view, unknown);
    if let Some((stored, root)) = first_root.zip(root.as_mut()) {
        upgrade::upgrade(&stored, &mut root.head, &mut records)?;
    }
    let (mut head, marks) = root.map(|root| (Some(root.head), root.marks)).unwrap_or_default();
    let labels = (!is_upgraded).then(|| head.as_ref().map(Head::labels).unwrap_or_default());
    let (current, turns_fetched, removed, news) = (None, 0, 0, None);
    let mut ledger =
        RecordLedger { records, marks, current, turns_fetched, removed, labels, news, has_folded };
    append::fold(head.as_mut(), &mut ledger, inbox)?;
    let queued = head.as_ref().map_or(0, |head| head.counters.queued);
    let conclusion = operation(head, &mut ledger)?;
    let RecordLedger { records: Records { unknown, .. }, marks, labels, news, .. } = ledger;
    view.news = news;
    Ok(match conclusion {
        Conclusion::Unchanged => Outcome::Unchanged,
        Conclusion::Erase => Outcome::Erase,
        Conclusion::Save(head) => {
            view.labels = Some(head.labels()).filter(|new| Some(new) != labels.as_ref());
            view.terms = Terms::of(&head, queued);
            view.root = Some(Root::new(head, marks).encode(&unknown)?);
            Outcome::Save
        }
    })
}

/// One mailbox's ledger during one transaction.
struct RecordLedger<'a> {
    records: Records<'a>,
    marks: Marks,
    /// The entry that was read last.
    current: Option<Entry>,
    /// How many of the coming turns have had their records fetched.
    turns_fetched: usize,
    /// How many entries were removed.
    removed: usize,
    /// The labels that the store has, unless it is to be told them in any case.
    labels: Option<Vec<String>>,
    news: Option<Vec<u8>>,
    has_folded: bool,
}

/// The keys that find `entry` by what it holds.
fn index_keys(entry: &Entry) -> impl Iterator<Item = Key> {
    let message = &entry.message;
    let prefixes = [
        message.key().map(|key| keys::keyed(message.sender(), entry.is_users, key)),
        entry.digest.map(keys::digest),
        entry.expires_at.map(keys::expiry),
    ];
    prefixes.into_iter().flatten().map(|prefix| keys::numbered(&prefix, keys::slot_of(entry).0))
}

impl RecordLedger<'_> {
    fn insert(&mut self, entry: &Entry) -> StoreResult<()> {
        index_keys(entry).try_for_each(|key| self.records.add(key, &()))?;
        self.records.add(keys::entry(keys::slot_of(entry)), &stored::Entry::from(entry))
    }

    fn entries_at(&mut self, key: &[u8]) -> StoreResult<Arc<[Entry]>> {
        Ok(self.records.require::<Vec<stored::Entry>>(key)?.into_iter().map(Entry::from).collect())
    }

    fn set_entries_at(&mut self, key: Key, entries: Option<&[Entry]>) -> StoreResult<()> {
        self.records.set(key, entries.map(each::<_, stored::Entry>))
    }

    fn list_entries(&mut self, span: Span, limit: usize) -> StoreResult<Vec<Entry>> {
        self.records.list::<stored::Entry>(span, limit).map(each)
    }

    fn slot_at(&mut self, span: Span, from: End) -> StoreResult<Option<Slot>> {
        Ok(self.records.edge(span, from)?.map(|key| Slot(keys::number_of(&key))))
    }

    fn read_entry(&mut self, slot: Slot) -> StoreResult<Entry> {
        match self.current.take().filter(|entry| keys::slot_of(entry) == slot) {
            Some(entry) => Ok(entry),
            None => self.records.require::<stored::Entry>(&keys::entry(slot)).map(Entry::from),
        }
    }

    /// Up to `limit` entries of each urgency from `first` on, by `Seq`.
    fn entries_from(&mut self, first: Seq, limit: usize) -> StoreResult<Vec<Entry>> {
        let queries = [false, true].map(|urgent| Query {
            span: keys::entries_from(first, urgent),
            from: End::Low,
            limit,
        });
        self.records.fetch(&queries)?;
        let mut entries = Vec::new();
        for query in queries {
            entries.extend(self.list_entries(query.span, limit)?);
        }
        entries.sort_by_key(|entry| entry.seq);
        Ok(entries)
    }

    fn forget_oldest(&mut self) -> StoreResult<()> {
        // A search from the record on, unlike a plain read, also fetches the next ones to go.
        let key = keys::numbered(keys::HISTORY, self.marks.forgotten);
        self.records.edge(Span { start: key.clone(), ..Span::under(keys::HISTORY) }, End::Low)?;
        let (seq, id): (Seq, Option<String>) = self.records.require(&key)?;
        self.records.delete(key);
        self.records.delete(keys::fate(seq));
        self.marks.forgotten += 1;
        id.map_or(Ok(()), |id| self.free_id(&id, seq))
    }
}

impl Ledger for RecordLedger<'_> {
    fn now(&mut self) -> StoreResult<Timestamp> {
        Ok(self.records.source.now())
    }

    fn has_folded(&self) -> bool {
        self.has_folded
    }

    fn find(&mut self, pick: Pick<'_>) -> StoreResult<Option<Slot>> {
        match pick {
            Pick::Oldest { urgent } => self.slot_at(Span::under(&keys::entries(urgent)), End::Low),
            Pick::InTurn(class) => self.in_turn(class),
            Pick::NewestOf { sender, class } => self.newest_of(sender, class),
            Pick::Keyed { sender, users, key } => {
                Ok(self.records.unlikely(&keys::keyed(sender, users, key))?.map(Slot))
            }
            Pick::Digest(digest) => Ok(self.records.unlikely(&keys::digest(digest))?.map(Slot)),
            Pick::NextToExpire => self.slot_at(Span::under(keys::EXPIRIES), End::Low),
            // A receipt can name any number, and one this large has no slot.
            Pick::Seq(seq) if seq.0 > u64::MAX >> 1 => Ok(None),
            Pick::Seq(seq) => {
                for urgent in [false, true] {
                    let found = self.slot_at(keys::entries_from(seq, urgent), End::Low)?;
                    if found == Some(keys::slot(seq, urgent)) {
                        return Ok(found);
                    }
                }
                Ok(None)
            }
        }
    }

    fn get(&mut self, slot: Slot) -> StoreResult<&Entry> {
        let entry = self.read_entry(slot)?;
        Ok(self.current.insert(entry))
    }

    fn list(&mut self, limit: usize) -> StoreResult<Vec<Entry>> {
        let mut entries = self.entries_from(Seq(0), limit)?;
        entries.truncate(limit);
        if entries.len() < limit {
            // The rules never ask for more than the head counts.
            return Err(damaged("some of its messages are missing"));
        }
        Ok(entries)
    }

    fn list_from(&mut self, first: Seq) -> StoreResult<Vec<Entry>> {
        self.entries_from(first, ALL)
    }

    fn replace(&mut self, slot: Slot, entry: Entry) -> StoreResult<()> {
        let old = self.read_entry(slot)?;
        self.resize(&old, &entry)?;
        index_keys(&old).for_each(|key| self.records.delete(key));
        index_keys(&entry).try_for_each(|key| self.records.put(key, &()))?;
        self.records.put(keys::entry(slot), &stored::Entry::from(&entry))
    }

    fn push(&mut self, entry: Entry) -> StoreResult<()> {
        self.insert(&entry)?;
        self.file_later()
    }

    fn restore(&mut self, entries: Vec<Entry>) -> StoreResult<()> {
        self.file_in_front(&entries)?;
        entries.iter().try_for_each(|entry| self.insert(entry))
    }

    fn remove(&mut self, slot: Slot) -> StoreResult<Entry> {
        let entry = self.read_entry(slot)?;
        self.unfile(&entry)?;
        index_keys(&entry).for_each(|key| self.records.delete(key));
        self.records.delete(keys::entry(slot));
        Ok(entry)
    }

    fn rotate(&mut self, class: Class) -> StoreResult<()> {
        self.end_turn(class)
    }

    fn load_of(&mut self, sender: &str, users: bool) -> StoreResult<Load> {
        self.sender_load(sender, users)
    }

    fn heaviest(&mut self, measure: Measure, users: bool) -> StoreResult<Option<(Arc<str>, Load)>> {
        let Some(name) = self.top_ranked(measure, users)? else { return Ok(None) };
        let load = self.sender_load(&name, users)?;
        Ok(Some((name.into(), load)))
    }

    fn flight(&mut self) -> StoreResult<Arc<[Entry]>> {
        // The rules ask only when the head has a batch in flight.
        self.entries_at(keys::FLIGHT)
    }

    fn set_flight(&mut self, entries: Option<Arc<[Entry]>>) -> StoreResult<()> {
        self.set_entries_at(keys::FLIGHT.to_vec(), entries.as_deref())
    }

    fn id_owner(&mut self, id: &str) -> StoreResult<Option<Seq>> {
        Ok(self.records.unlikely(&keys::id(id))?.map(Seq))
    }

    fn claim_id(&mut self, id: &str, owner: Seq) -> StoreResult<()> {
        self.records.add(keys::numbered(&keys::id(id), owner.0), &())
    }

    fn free_id(&mut self, id: &str, owner: Seq) -> StoreResult<()> {
        self.records.delete(keys::numbered(&keys::id(id), owner.0));
        Ok(())
    }

    fn remember(
        &mut self,
        seq: Seq,
        record: Finished,
        id: Option<&str>,
        keep: usize,
    ) -> StoreResult<()> {
        self.records.add(keys::numbered(keys::HISTORY, self.marks.remembered), &(seq, id))?;
        self.records.add(keys::fate(seq), &stored::Finished::from(&record))?;
        self.marks.remembered += 1;
        while self.marks.remembered - self.marks.forgotten > keep as u64 {
            self.forget_oldest()?;
        }
        Ok(())
    }

    fn recall(&mut self, seq: Seq) -> StoreResult<Option<Fate>> {
        Ok(self.records.get(&keys::fate(seq))?.and_then(stored::Finished::fate))
    }

    fn finished(&mut self, first: Seq, limit: usize) -> StoreResult<Vec<(Seq, Finished)>> {
        let (span, limit) =
            (Span { start: keys::fate(first), ..Span::under(keys::FATES) }, limit.min(ALL));
        let numbers = self.records.numbers(span.clone(), limit)?;
        let records = numbers.into_iter().zip(self.records.list::<stored::Finished>(span, limit)?);
        Ok(records.filter_map(|(seq, record)| Some((Seq(seq), record.known()?))).collect())
    }

    fn files(&mut self, seq: Seq) -> StoreResult<Vec<Attachment>> {
        Ok(self
            .records
            .get::<Vec<stored::Attachment>>(&keys::files(seq))?
            .map(each)
            .unwrap_or_default())
    }

    fn set_files(&mut self, seq: Seq, files: Option<Vec<Attachment>>) -> StoreResult<()> {
        self.records.set(keys::files(seq), files.as_deref().map(each::<_, stored::Attachment>))
    }

    fn spare_files(&mut self, seq: Seq, bytes: usize) -> StoreResult<()> {
        self.records.add(keys::numbered(keys::SPARE_FILES, seq.0), &(seq, bytes))
    }

    fn drop_oldest_spare_files(&mut self) -> StoreResult<Option<usize>> {
        let oldest = self.records.list::<(Seq, usize)>(Span::under(keys::SPARE_FILES), 1)?.pop();
        Ok(oldest.map(|(seq, bytes)| {
            self.records.delete(keys::numbered(keys::SPARE_FILES, seq.0));
            self.records.delete(keys::files(seq));
            bytes
        }))
    }

    fn lent(&mut self, number: u64) -> StoreResult<Arc<[Entry]>> {
        self.entries_at(&keys::lent(number))
    }

    fn set_lent(&mut self, number: u64, entries: Option<Arc<[Entry]>>) -> StoreResult<()> {
        self.set_entries_at(keys::lent(number), entries.as_deref())
    }

    fn conversation(&mut self, name: &str) -> StoreResult<Option<Conversation>> {
        Ok(self.records.get::<stored::Conversation>(&keys::conversation(name))?.map(Into::into))
    }

    fn set_conversation(&mut self, name: &str, new: Option<Conversation>) -> StoreResult<()> {
        if let Some(old) = self.conversation(name)? {
            self.records.delete(keys::last_use(name, old.used_at));
        }
        if let Some(new) = &new {
            self.records.put(keys::last_use(name, new.used_at), &(name, new.used_at))?;
        }
        self.records.set(keys::conversation(name), new.map(stored::Conversation::from))
    }

    fn idlest_conversation(&mut self) -> StoreResult<Option<(String, Timestamp)>> {
        Ok(self.records.list(Span::under(keys::USES), 1)?.pop())
    }

    fn parked(&mut self) -> StoreResult<Option<Parked>> {
        Ok(self.records.get::<stored::Parked>(keys::PARKED)?.map(Into::into))
    }

    fn set_parked(&mut self, parked: Option<Parked>) -> StoreResult<()> {
        if parked.is_some() {
            // Only a record that was read keeps its unknown fields.
            self.parked()?;
        }
        self.records.set(keys::PARKED.to_vec(), parked.map(stored::Parked::from))
    }

    fn undeliverable(&mut self) -> StoreResult<Vec<Undeliverable>> {
        let messages = self.records.get::<Vec<stored::Undeliverable>>(keys::UNDELIVERABLE)?;
        Ok(messages.map(each).unwrap_or_default())
    }

    fn set_undeliverable(&mut self, messages: Vec<Undeliverable>) -> StoreResult<()> {
        self.records.put(keys::UNDELIVERABLE.to_vec(), &each::<_, stored::Undeliverable>(&messages))
    }

    fn add_event(&mut self, number: u64, event: Happening) -> StoreResult<()> {
        self.records.add(keys::numbered(keys::EVENTS, number), &stored::Event::from(&event))
    }

    fn drop_event(&mut self, number: u64) -> StoreResult<()> {
        self.records.delete(keys::numbered(keys::EVENTS, number));
        Ok(())
    }

    fn events(&mut self, first: u64, limit: usize) -> StoreResult<Vec<(u64, Happening)>> {
        let span = Span { start: keys::numbered(keys::EVENTS, first), ..Span::under(keys::EVENTS) };
        let numbers = self.records.numbers(span.clone(), limit)?;
        if !numbers.iter().zip(first..).all(|(found, expected)| *found == expected) {
            return Err(damaged("some of its events are missing"));
        }
        let events = numbers.into_iter().zip(self.records.list::<stored::Event>(span, limit)?);
        Ok(events.filter_map(|(number, event)| Some((number, event.known()?))).collect())
    }

    fn keep(&mut self, entry: Entry) -> StoreResult<()> {
        self.records.add(keys::numbered(keys::KEPT, entry.seq.0), &stored::Entry::from(&entry))
    }

    fn kept(&mut self, seq: Seq) -> StoreResult<Option<Entry>> {
        Ok(self.records.get::<stored::Entry>(&keys::numbered(keys::KEPT, seq.0))?.map(Entry::from))
    }

    fn kept_from(&mut self, first: Seq) -> StoreResult<Vec<Entry>> {
        self.list_entries(
            Span { start: keys::numbered(keys::KEPT, first.0), ..Span::under(keys::KEPT) },
            ALL,
        )
    }

    fn drop_oldest_kept(&mut self) -> StoreResult<Option<Entry>> {
        let oldest = self.list_entries(Span::under(keys::KEPT), 1)?.pop();
        Ok(oldest.inspect(|entry| self.records.delete(keys::numbered(keys::KEPT, entry.seq.0))))
    }

    fn announce(&mut self, news: &News) -> StoreResult<()> {
        self.news = Some(feed::encode_news(news)?);
        Ok(())
    }

    fn relabel(&mut self) {
        self.labels = None;
    }

    fn salvage(&mut self) -> StoreResult<Salvage> {
        salvage::salvage(self.records.source)
    }

    fn check(&mut self) -> StoreResult<()> {
        salvage::check(self.records.source)
    }
}
