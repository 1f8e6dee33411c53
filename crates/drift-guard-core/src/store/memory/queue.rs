//! Pending entries, linked in each order that the rules ask for.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use foldhash::HashMap;
use slab::Slab;

use super::chain::{Chain, Links};
use super::senders::Senders;
use crate::store::{Class, Load, Pick};
use crate::{Entry, Seq, Timestamp};

#[derive(Debug)]
struct Node {
    entry: Entry,
    sender: usize,
}

/// The senders of the user's mail, or of all other. Arrays of two are indexed by urgency.
#[derive(Debug, Default)]
pub(super) struct Group {
    pub senders: Senders,
    rotations: [Chain; 2],
    rotation_links: [Links; 2],
}

#[derive(Debug, Default)]
pub(super) struct Queue {
    nodes: Slab<Node>,
    /// The others, then the user.
    pub groups: [Group; 2],
    /// What each sender has in flight, once asked. A full mailbox asks at every send.
    pub flight_shares: HashMap<Box<str>, Load>,
    arrivals: [Chain; 2],
    arrival_links: Links,
    lane_links: Links,
    digests: HashMap<NonZeroU64, usize>,
    expiries: BTreeMap<(Timestamp, Seq), usize>,
}

fn urgency(entry: &Entry) -> usize {
    usize::from(entry.message.is_urgent())
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    pub fn get(&self, index: usize) -> &Entry {
        &self.nodes[index].entry
    }

    pub fn find(&self, pick: Pick<'_>) -> Option<usize> {
        match pick {
            Pick::Oldest { urgent } => self.arrivals[usize::from(urgent)].first(),
            Pick::InTurn(Class { users, urgent }) => {
                let group = &self.groups[usize::from(users)];
                let sender = group.rotations[usize::from(urgent)].first()?;
                group.senders[sender].lanes[usize::from(urgent)].first()
            }
            Pick::NewestOf { sender, class: Class { users, urgent } } => {
                self.groups[usize::from(users)].senders.find(sender)?.lanes[usize::from(urgent)]
                    .last()
            }
            Pick::Keyed { sender, users, key } => {
                self.groups[usize::from(users)].senders.find(sender)?.keys.get(key).copied()
            }
            Pick::Digest(digest) => self.digests.get(&digest).copied(),
            Pick::NextToExpire => self.expiries.values().next().copied(),
            // A walk: only questions and late receipts come here, and an index would tax every send.
            Pick::Seq(seq) => self.arrivals.iter().find_map(|&chain| {
                chain.last().filter(|&newest| self.get(newest).seq >= seq)?;
                let index =
                    self.arrival_links.iter(chain).find(|&index| self.get(index).seq >= seq)?;
                (self.get(index).seq == seq).then_some(index)
            }),
        }
    }

    pub fn list(&self, limit: usize) -> Vec<Entry> {
        let oldest =
            self.arrivals.iter().flat_map(|&chain| self.arrival_links.iter(chain).take(limit));
        let mut entries: Vec<&Entry> = oldest.map(|index| self.get(index)).collect();
        entries.sort_by_key(|entry| entry.seq);
        entries.into_iter().take(limit).cloned().collect()
    }

    pub fn list_from(&self, first: Seq) -> Vec<Entry> {
        let newest = |&chain| self.arrival_links.iter_back(chain).map(|index| self.get(index));
        let newest =
            self.arrivals.iter().flat_map(|chain| newest(chain).take_while(|it| it.seq >= first));
        let mut entries: Vec<Entry> = newest.cloned().collect();
        entries.sort_by_key(|entry| entry.seq);
        entries
    }

    pub fn push(&mut self, entry: Entry) {
        let (class, users, sender) = (urgency(&entry), entry.is_users, entry.message.sender());
        let key = entry.place.and(entry.message.key());
        let superseded = key.and_then(|key| self.find(Pick::Keyed { sender, users, key }));
        let (index, sender) = self.insert(entry);
        let group = &mut self.groups[usize::from(users)];
        let lane = &mut group.senders[sender].lanes[class];
        if lane.first().is_none() {
            group.rotation_links[class].push_back(&mut group.rotations[class], sender);
        }
        self.lane_links.insert(lane, index, superseded);
        self.arrival_links.push_back(&mut self.arrivals[class], index);
    }

    pub fn replace(&mut self, index: usize, entry: Entry) {
        let Node { entry: old, sender } = &mut self.nodes[index];
        let senders = &mut self.groups[usize::from(old.is_users)].senders;
        senders.adjust(*sender, Load::of(&old.message), Load::of(&entry.message));
        old.digest.inspect(|digest| _ = self.digests.remove(digest));
        self.digests.extend(entry.digest.map(|digest| (digest, index)));
        *old = entry;
    }

    pub fn restore(&mut self, entries: Vec<Entry>) {
        let mut restored = Vec::with_capacity(entries.len());
        for entry in entries.into_iter().rev() {
            let (class, seq, users, place) =
                (urgency(&entry), entry.seq, entry.is_users, entry.place_in_line());
            let (index, sender) = self.insert(entry);
            let group = &mut self.groups[usize::from(users)];
            let lane = &mut group.senders[sender].lanes[class];
            if lane.first().is_some() {
                group.rotation_links[class].unlink(&mut group.rotations[class], sender);
            }
            group.rotation_links[class].push_front(&mut group.rotations[class], sender);
            // It is the first of its lane, unless an earlier loan has come back before it.
            let later = self
                .lane_links
                .iter(*lane)
                .find(|&at| self.nodes[at].entry.place_in_line() > place);
            self.lane_links.insert(lane, index, later);
            restored.push((seq, class, index));
        }
        restored.sort_unstable();
        let mut cursors = self.arrivals.map(Chain::first);
        for (seq, class, index) in restored {
            while let Some(older) = cursors[class].filter(|&at| self.get(at).seq < seq) {
                cursors[class] = self.arrival_links.next(older);
            }
            self.arrival_links.insert(&mut self.arrivals[class], index, cursors[class]);
        }
    }

    /// Stores and indexes an entry, without linking it. Returns its index and its sender's.
    fn insert(&mut self, entry: Entry) -> (usize, usize) {
        let index = self.nodes.vacant_key();
        let senders = &mut self.groups[usize::from(entry.is_users)].senders;
        let sender = senders.charge(entry.message.sender(), Load::of(&entry.message));
        if let Some(key) = entry.message.key() {
            senders[sender].keys.insert(key.into(), index);
        }
        if let Some(digest) = entry.digest {
            self.digests.insert(digest, index);
        }
        if let Some(at) = entry.expires_at {
            self.expiries.insert((at, entry.seq), index);
        }
        self.nodes.insert(Node { entry, sender });
        (index, sender)
    }

    pub fn remove(&mut self, index: usize) -> Entry {
        let Node { entry, sender } = self.nodes.remove(index);
        let class = urgency(&entry);
        self.arrival_links.unlink(&mut self.arrivals[class], index);
        let group = &mut self.groups[usize::from(entry.is_users)];
        let owner = &mut group.senders[sender];
        self.lane_links.unlink(&mut owner.lanes[class], index);
        if owner.lanes[class].first().is_none() {
            group.rotation_links[class].unlink(&mut group.rotations[class], sender);
        }
        if let Some(key) = entry.message.key().filter(|key| owner.keys.get(*key) == Some(&index)) {
            owner.keys.remove(key);
        }
        if let Some(digest) = entry.digest {
            self.digests.remove(&digest);
        }
        if let Some(at) = entry.expires_at {
            self.expiries.remove(&(at, entry.seq));
        }
        group.senders.credit(sender, Load::of(&entry.message));
        entry
    }

    pub fn rotate(&mut self, Class { users, urgent }: Class) {
        let (group, class) = (&mut self.groups[usize::from(users)], usize::from(urgent));
        let rotation = &mut group.rotations[class];
        if let Some(sender) = rotation.first().filter(|&first| Some(first) != rotation.last()) {
            group.rotation_links[class].unlink(rotation, sender);
            group.rotation_links[class].push_back(rotation, sender);
        }
    }
}
