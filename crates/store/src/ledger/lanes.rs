//! Who has what pending: lanes, their rotations, and the ranking of senders.
//!
//! A send does not touch these. New entries are filed a few dozen at a time, or as soon as a
//! question depends on them, so that most sends write two records and read only the root.

use drift_guard_core::store::{Class, Load, Measure, Slot, StoreResult};
use drift_guard_core::{Entry, Seq};
use serde::{Deserialize, Serialize};

use super::keys::{self, Span};
use super::{End, Query, RecordLedger};
use crate::failure::damaged;

const MAX_UNFILED: usize = 64;
/// How many messages' records one round trip fetches.
const LOOK_AHEAD: usize = 64;

/// A sender that has mail pending.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Sender {
    load: Load,
    /// Ordinary, then urgent.
    lanes: [Lane; 2],
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Lane {
    messages: usize,
    /// Its place in the rotation, while it has messages.
    turn: i64,
}

impl Sender {
    fn lane(&mut self, urgent: bool) -> &mut Lane {
        &mut self.lanes[usize::from(urgent)]
    }

    fn count_in(&mut self, entry: &Entry) {
        self.load = self.load + Load::of(&entry.message);
        self.lane(entry.message.is_urgent()).messages += 1;
    }

    /// Its places in the rankings and rotations.
    fn places(&self, (name, users): Who<'_>) -> [Option<keys::Key>; 4] {
        let rank = |measure| {
            (self.load.messages > 0)
                .then(|| keys::rank(measure, users, self.load.by(measure), name))
        };
        let turn = |urgent| {
            let lane = self.lanes[usize::from(urgent)];
            (lane.messages > 0).then(|| keys::turn(Class { users, urgent }, lane.turn))
        };
        [rank(Measure::Messages), rank(Measure::Bytes), turn(false), turn(true)]
    }
}

/// A sender's name, and whether it is the user.
type Who<'a> = (&'a str, bool);

fn who(entry: &Entry) -> Who<'_> {
    (entry.message.sender(), entry.is_users)
}

fn sender_key(entry: &Entry) -> keys::Key {
    keys::sender(entry.message.sender(), entry.is_users)
}

impl RecordLedger<'_> {
    /// Notes that an entry was pushed.
    pub(super) fn file_later(&mut self) -> StoreResult<()> {
        self.marks.unfiled += 1;
        if self.marks.unfiled >= MAX_UNFILED { self.file() } else { Ok(()) }
    }

    fn file(&mut self) -> StoreResult<()> {
        let unfiled = std::mem::take(&mut self.marks.unfiled);
        if unfiled == 0 {
            return Ok(());
        }
        let mut entries = self.entries_from(Seq(self.marks.filed + 1), unfiled)?;
        let Some(newest) = entries.last().filter(|_| entries.len() == unfiled) else {
            return Err(damaged("its newest messages do not match their count"));
        };
        self.marks.filed = newest.seq.0;
        self.fetch_senders(&entries)?;
        // Each sender's record is rewritten once. A turn follows from the `Seq`, not this order.
        let first_turn = self.marks.turns + 1;
        let first_seq = entries[0].seq.0;
        self.marks.turns += unfiled as i64;
        entries.sort_by(|a, b| who(a).cmp(&who(b)));
        for theirs in entries.chunk_by(|a, b| who(a) == who(b)) {
            theirs.iter().try_for_each(|entry| self.records.add(keys::in_lane(entry), &()))?;
            self.update(who(&theirs[0]), |sender| {
                for entry in theirs {
                    let lane = sender.lane(entry.message.is_urgent());
                    if lane.messages == 0 {
                        lane.turn = first_turn + (entry.seq.0 - first_seq) as i64;
                    }
                    sender.count_in(entry);
                }
            })?;
        }
        Ok(())
    }

    /// Files entries that were taken, and gives their lanes the next turns.
    pub(super) fn file_in_front(&mut self, entries: &[Entry]) -> StoreResult<()> {
        self.file()?;
        self.fetch_senders(entries)?;
        for entry in entries.iter().rev() {
            let turn = -self.new_turn();
            self.records.add(keys::in_lane(entry), &())?;
            self.update(who(entry), |sender| {
                sender.lane(entry.message.is_urgent()).turn = turn;
                sender.count_in(entry);
            })?;
        }
        Ok(())
    }

    pub(super) fn unfile(&mut self, entry: &Entry) -> StoreResult<()> {
        self.file()?;
        let urgent = entry.message.is_urgent();
        self.removed += 1;
        if self.removed > 1
            && self.records.source.is_remote()
            && !self.records.knows(&sender_key(entry))
        {
            // Mail is leaving in order of arrival, so the next senders are known.
            let next = self.list_entries(keys::entries_from(entry.seq, urgent), LOOK_AHEAD)?;
            self.fetch_senders(&next)?;
        }
        self.records.delete(keys::in_lane(entry));
        self.update(who(entry), |sender| {
            sender.load = sender.load - Load::of(&entry.message);
            let lane = sender.lane(urgent);
            lane.messages = lane.messages.saturating_sub(1);
        })
    }

    /// Call it before the entry's record is rewritten.
    pub(super) fn resize(&mut self, old: &Entry, new: &Entry) -> StoreResult<()> {
        self.file()?;
        self.update(who(old), |sender| {
            sender.load = sender.load - Load::of(&old.message) + Load::of(&new.message)
        })
    }

    pub(super) fn in_turn(&mut self, class: Class) -> StoreResult<Option<Slot>> {
        self.file()?;
        if self.records.source.is_remote() {
            if self.turns_fetched == 0 {
                self.turns_fetched = self.fetch_turns(class)?;
            }
            self.turns_fetched = self.turns_fetched.saturating_sub(1);
        }
        // The rules ask only when the head counts mail of this class.
        let name = self.front(class)?;
        let oldest = self.slot_at(Span::under(&keys::lane(&name, class)), End::Low)?;
        oldest.map(Some).ok_or_else(|| damaged("a sender's messages are missing"))
    }

    pub(super) fn end_turn(&mut self, class: Class) -> StoreResult<()> {
        self.file()?;
        let (name, turn) = (self.front(class)?, self.new_turn());
        self.update((&name, class.users), |sender| sender.lane(class.urgent).turn = turn)
    }

    pub(super) fn newest_of(&mut self, name: &str, class: Class) -> StoreResult<Option<Slot>> {
        self.file()?;
        self.slot_at(Span::under(&keys::lane(name, class)), End::High)
    }

    pub(super) fn sender_load(&mut self, name: &str, users: bool) -> StoreResult<Load> {
        self.file()?;
        Ok(self.records.get::<Sender>(&keys::sender(name, users))?.unwrap_or_default().load)
    }

    pub(super) fn top_ranked(
        &mut self,
        measure: Measure,
        users: bool,
    ) -> StoreResult<Option<String>> {
        self.file()?;
        let top = self.records.edge(Span::under(&keys::ranking(measure, users)), End::High)?;
        top.map(|key| self.records.require(&key)).transpose()
    }

    fn front(&mut self, class: Class) -> StoreResult<String> {
        let front = self.records.list(Span::under(&keys::rotation(class)), 1)?.pop();
        front.ok_or_else(|| damaged("its senders are missing"))
    }

    fn new_turn(&mut self) -> i64 {
        self.marks.turns += 1;
        self.marks.turns
    }

    /// Changes a sender's record, and moves its places to match.
    fn update(
        &mut self,
        who @ (name, users): Who<'_>,
        change: impl FnOnce(&mut Sender),
    ) -> StoreResult<()> {
        let key = keys::sender(name, users);
        let mut sender: Sender = self.records.get(&key)?.unwrap_or_default();
        let before = sender.places(who);
        change(&mut sender);
        for (old, new) in before.into_iter().zip(sender.places(who)) {
            if old != new {
                old.into_iter().for_each(|key| self.records.delete(key));
                new.into_iter().try_for_each(|key| self.records.add(key, name))?;
            }
        }
        if sender.load.messages > 0 {
            return self.records.put(key, &sender);
        }
        self.records.delete(key);
        Ok(())
    }

    fn fetch_senders(&mut self, entries: &[Entry]) -> StoreResult<()> {
        self.records.fetch_keys(entries.iter().map(sender_key))
    }

    /// Fetches all that the coming turns will read, and returns how many turns that is.
    fn fetch_turns(&mut self, class: Class) -> StoreResult<usize> {
        let names: Vec<String> =
            self.records.list(Span::under(&keys::rotation(class)), LOOK_AHEAD)?;
        let rounds = LOOK_AHEAD / names.len().max(1);
        let lane = |name: &String| Span::under(&keys::lane(name, class));
        let lanes =
            names.iter().map(|name| Query { span: lane(name), from: End::Low, limit: rounds });
        self.records.fetch(&lanes.collect::<Vec<_>>())?;
        let mut slots = Vec::new();
        for name in &names {
            slots.extend(self.records.numbers(lane(name), rounds)?);
        }
        let entries = slots.iter().map(|&slot| keys::entry(Slot(slot)));
        self.records
            .fetch_keys(entries.chain(names.iter().map(|name| keys::sender(name, class.users))))?;
        Ok(slots.len())
    }
}
