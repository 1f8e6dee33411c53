//! The fates and ids that a mailbox remembers.

use std::collections::VecDeque;

use foldhash::HashMap;

use crate::{Fate, Seq};

#[derive(Debug, Default)]
pub(super) struct History {
    /// Oldest first. Most mail is delivered in order, so a full history is often one run.
    runs: VecDeque<Run>,
    /// The sum of the runs' lengths.
    len: usize,
    ids: Option<Box<Ids>>,
}

/// Consecutive messages that met the same fate, one after the other.
#[derive(Debug)]
struct Run {
    first: u64,
    len: u32,
    fate: Fate,
}

impl Run {
    fn end(&self) -> u64 {
        self.first + u64::from(self.len)
    }
}

#[derive(Debug, Default)]
struct Ids {
    owners: HashMap<Box<str>, Seq>,
    /// The ids of those records that have one, oldest first.
    remembered: VecDeque<(Seq, Box<str>)>,
}

impl History {
    #[inline]
    pub fn remember(&mut self, seq: Seq, fate: Fate, id: Option<&str>, keep: usize) {
        // Trimming first keeps the rings from doubling for one record.
        while self.len >= keep
            && let Some(oldest) = self.pop_oldest()
        {
            if let Some(ids) = &mut self.ids {
                ids.forget(oldest);
            }
        }
        self.len += 1;
        match self.runs.back_mut() {
            Some(run) if run.end() == seq.0 && run.fate == fate && run.len < u32::MAX => {
                run.len += 1
            }
            _ => self.runs.push_back(Run { first: seq.0, len: 1, fate }),
        }
        if let Some(id) = id {
            self.ids.get_or_insert_default().remembered.push_back((seq, id.into()));
        }
    }

    fn pop_oldest(&mut self) -> Option<Seq> {
        let run = self.runs.front_mut()?;
        let oldest = Seq(run.first);
        (run.first, run.len) = (run.first + 1, run.len - 1);
        if run.len == 0 {
            self.runs.pop_front();
        }
        self.len -= 1;
        Some(oldest)
    }

    pub fn recall(&self, Seq(seq): Seq) -> Option<Fate> {
        self.runs.iter().rev().find(|run| (run.first..run.end()).contains(&seq)).map(|run| run.fate)
    }

    pub fn id_owner(&self, id: &str) -> Option<Seq> {
        self.ids.as_ref()?.owners.get(id).copied()
    }

    pub fn claim_id(&mut self, id: &str, owner: Seq) {
        let owners = &mut self.ids.get_or_insert_default().owners;
        // Removals leave tombstones, and a table that they have filled would double to be rid of
        // them. Building it afresh sizes it by the ids that it holds.
        if owners.len() == owners.capacity() {
            let capacity = owners.len() + owners.len() / 4 + 1;
            let fresh = HashMap::with_capacity_and_hasher(capacity, Default::default());
            let old = std::mem::replace(owners, fresh);
            owners.extend(old);
        }
        owners.insert(id.into(), owner);
    }

    pub fn free_id(&mut self, id: &str, owner: Seq) {
        if let Some(ids) = &mut self.ids {
            ids.free(id, owner);
        }
    }
}

impl Ids {
    fn free(&mut self, id: &str, owner: Seq) {
        if self.owners.get(id) == Some(&owner) {
            self.owners.remove(id);
        }
    }

    fn forget(&mut self, oldest: Seq) {
        if let Some((_, id)) = self.remembered.pop_front_if(|(seq, _)| *seq == oldest) {
            self.free(&id, oldest);
        }
    }
}
