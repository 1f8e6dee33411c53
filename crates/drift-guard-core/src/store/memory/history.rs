//! The fates and ids that a mailbox remembers.

use std::collections::VecDeque;

use foldhash::HashMap;

use crate::{Fate, Seq};

#[derive(Debug, Default)]
pub(super) struct History {
    fates: VecDeque<(Seq, Fate)>,
    /// The ids of those records in `fates` that have one, in the same order.
    labelled: VecDeque<(Seq, Box<str>)>,
    pub owners: HashMap<Box<str>, Seq>,
}

impl History {
    pub fn remember(&mut self, seq: Seq, fate: Fate, id: Option<&str>, keep: usize) {
        // Trimming first keeps the ring from doubling for one record.
        while self.fates.len() >= keep
            && let Some((oldest, _)) = self.fates.pop_front()
        {
            if let Some((_, id)) = self.labelled.pop_front_if(|(seq, _)| *seq == oldest) {
                self.free_id(&id, oldest);
            }
        }
        self.fates.push_back((seq, fate));
        if let Some(id) = id {
            self.labelled.push_back((seq, id.into()));
        }
    }

    pub fn recall(&self, seq: Seq) -> Option<Fate> {
        self.fates.iter().rev().find(|(known, _)| *known == seq).map(|(_, fate)| *fate)
    }

    pub fn free_id(&mut self, id: &str, owner: Seq) {
        if self.owners.get(id) == Some(&owner) {
            self.owners.remove(id);
        }
    }
}
