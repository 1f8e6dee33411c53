//! The fates and ids that a mailbox remembers.

use std::collections::VecDeque;

use foldhash::HashMap;

use crate::store::Finished;
use crate::{Fate, Seq};

#[derive(Debug, Default)]
pub(super) struct History {
    /// Oldest first.
    fates: VecDeque<(Seq, Finished)>,
    ids: Option<Box<Ids>>,
}

#[derive(Debug, Default)]
struct Ids {
    owners: HashMap<Box<str>, Seq>,
    /// The ids of those records that have one, oldest first.
    remembered: VecDeque<(Seq, Box<str>)>,
}

impl History {
    pub fn remember(&mut self, seq: Seq, record: Finished, id: Option<&str>, keep: usize) {
        // Trimming first keeps the rings from doubling for one record.
        while self.fates.len() >= keep
            && let Some((oldest, _)) = self.fates.pop_front()
        {
            if let Some(ids) = &mut self.ids {
                ids.forget(oldest);
            }
        }
        self.fates.push_back((seq, record));
        if let Some(id) = id {
            self.ids.get_or_insert_default().remembered.push_back((seq, id.into()));
        }
    }

    pub fn recall(&self, seq: Seq) -> Option<Fate> {
        self.fates.iter().rfind(|(known, _)| *known == seq).map(|(_, record)| record.fate)
    }

    pub fn finished(&self, first: Seq, limit: usize) -> Vec<(Seq, Finished)> {
        let mut records: Vec<_> = self.fates.iter().filter(|(seq, _)| *seq >= first).collect();
        records.sort_by_key(|(seq, _)| *seq);
        records.into_iter().take(limit).cloned().collect()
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Entry, Message};

    fn record(fate: Fate) -> Finished {
        Finished::of(&Entry::new(Seq(1), Message::new("a", "b")), fate, "a".into(), None)
    }

    #[test]
    fn it_remembers_what_a_list_of_the_last_records_would() {
        let mut random = fastrand::Rng::with_seed(1);
        for keep in [1, 2, 7, 40] {
            let mut seqs: Vec<_> = (1..=150).map(Seq).collect();
            (0..15).for_each(|_| seqs.swap(random.usize(..150), random.usize(..150)));
            let (mut history, mut model) = (History::default(), Vec::new());
            for &seq in &seqs {
                let fate = if random.u8(..5) == 0 { Fate::Superseded } else { Fate::Delivered };
                let id = random.bool().then(|| seq.to_string());
                if let Some(id) = &id {
                    history.claim_id(id, seq);
                }
                history.remember(seq, record(fate), id.as_deref(), keep);
                model.push((seq, fate, id.is_some()));
                for &seq in &seqs {
                    let record = model.iter().rev().take(keep).find(|record| record.0 == seq);
                    assert_eq!(history.recall(seq), record.map(|record| record.1));
                    let owner = record.is_some_and(|record| record.2).then_some(seq);
                    assert_eq!(history.id_owner(&seq.to_string()), owner);
                }
            }
        }
    }

    #[test]
    fn the_table_of_ids_does_not_grow_as_they_come_and_go() {
        const KEEP: usize = 160;
        let mut history = History::default();
        for seq in (1..50_000).map(Seq) {
            history.claim_id(&seq.to_string(), seq);
            history.remember(seq, record(Fate::Delivered), Some(&seq.to_string()), KEEP);
            assert!(history.ids.as_ref().unwrap().owners.capacity() < 2 * KEEP);
        }
    }
}
