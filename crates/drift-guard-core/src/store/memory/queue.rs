//! Pending entries, linked in each order that the rules ask for.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use foldhash::HashMap;
use slab::Slab;

use super::chain::{Chain, Links};
use super::senders::Senders;
use crate::store::{Load, Pick};
use crate::{Entry, Seq, Timestamp};

#[derive(Debug)]
struct Node {
    entry: Entry,
    sender: usize,
}

/// Arrays of two are indexed by urgency.
#[derive(Debug, Default)]
pub(super) struct Queue {
    nodes: Slab<Node>,
    pub senders: Senders,
    /// What each sender has in flight, once asked. A full mailbox asks at every send.
    pub flight_shares: HashMap<Box<str>, Load>,
    arrivals: [Chain; 2],
    arrival_links: Links,
    lane_links: Links,
    rotations: [Chain; 2],
    rotation_links: [Links; 2],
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
            Pick::InTurn { urgent } => {
                let sender = self.rotations[usize::from(urgent)].first()?;
                self.senders[sender].lanes[usize::from(urgent)].first()
            }
            Pick::NewestOf { sender, urgent } => {
                self.senders.find(sender)?.lanes[usize::from(urgent)].last()
            }
            Pick::Keyed { sender, key } => self.senders.find(sender)?.keys.get(key).copied(),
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

    pub fn push(&mut self, entry: Entry) {
        let class = urgency(&entry);
        let (index, sender) = self.insert(entry);
        let lane = &mut self.senders[sender].lanes[class];
        if lane.first().is_none() {
            self.rotation_links[class].push_back(&mut self.rotations[class], sender);
        }
        self.lane_links.push_back(lane, index);
        self.arrival_links.push_back(&mut self.arrivals[class], index);
    }

    pub fn restore(&mut self, entries: Vec<Entry>) {
        let mut restored = Vec::with_capacity(entries.len());
        for entry in entries.into_iter().rev() {
            let (class, seq) = (urgency(&entry), entry.seq);
            let (index, sender) = self.insert(entry);
            let lane = &mut self.senders[sender].lanes[class];
            if lane.first().is_some() {
                self.rotation_links[class].unlink(&mut self.rotations[class], sender);
            }
            self.rotation_links[class].push_front(&mut self.rotations[class], sender);
            // It is the oldest of its lane, unless an earlier loan has come back first.
            let newer = self.lane_links.iter(*lane).find(|&at| self.nodes[at].entry.seq > seq);
            self.lane_links.insert(lane, index, newer);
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
        let sender = self.senders.charge(entry.message.sender(), Load::of(&entry.message));
        if let Some(key) = entry.message.key() {
            self.senders[sender].keys.insert(key.into(), index);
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
        let owner = &mut self.senders[sender];
        self.lane_links.unlink(&mut owner.lanes[class], index);
        if owner.lanes[class].first().is_none() {
            self.rotation_links[class].unlink(&mut self.rotations[class], sender);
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
        self.senders.credit(sender, Load::of(&entry.message));
        entry
    }

    pub fn rotate(&mut self, urgent: bool) {
        let class = usize::from(urgent);
        let rotation = &mut self.rotations[class];
        if let Some(sender) = rotation.first().filter(|&first| Some(first) != rotation.last()) {
            self.rotation_links[class].unlink(rotation, sender);
            self.rotation_links[class].push_back(rotation, sender);
        }
    }
}
