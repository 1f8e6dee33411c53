//! The senders that have mail pending, and which of them is the heaviest.

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use foldhash::HashMap;
use slab::Slab;

use super::chain::Chain;
use crate::store::{Load, Measure};

#[derive(Debug)]
pub(super) struct Sender {
    name: Arc<str>,
    load: Load,
    /// Its entries, by urgency.
    pub lanes: [Chain; 2],
    pub keys: HashMap<Box<str>, usize>,
}

#[derive(Debug, Default)]
pub(super) struct Senders {
    slab: Slab<Sender>,
    by_name: HashMap<Arc<str>, usize>,
    /// One for each measure. Only a full mailbox asks, so only a full mailbox pays for them.
    rankings: [Option<Box<Ranking>>; 2],
}

/// A weight, a name and its index. The name's first bytes stand before it, so that most ties are
/// broken without following a pointer.
type Rank = (usize, u128, Arc<str>, usize);

fn first_bytes(name: &str) -> u128 {
    u128::from_be_bytes(std::array::from_fn(|at| name.as_bytes().get(at).copied().unwrap_or(0)))
}

#[derive(Debug, Default)]
struct Ranking {
    order: BTreeSet<Rank>,
    ranks: HashMap<usize, Rank>,
    /// Senders whose load has changed since they were ranked.
    stale: Vec<usize>,
}

impl Senders {
    pub fn find(&self, name: &str) -> Option<&Sender> {
        self.by_name.get(name).map(|&index| &self.slab[index])
    }

    pub fn load_of(&self, name: &str) -> Load {
        self.find(name).map_or_else(Load::default, |sender| sender.load)
    }

    /// Adds to a sender's load, and returns its index.
    pub fn charge(&mut self, name: &str, load: Load) -> usize {
        let index = self.by_name.get(name).copied().unwrap_or_else(|| {
            let name = Arc::<str>::from(name);
            let index = self.slab.insert(Sender {
                name: name.clone(),
                load: Load::default(),
                lanes: Default::default(),
                keys: HashMap::default(),
            });
            self.by_name.insert(name, index);
            index
        });
        self.slab[index].load = self.slab[index].load + load;
        self.mark_stale(index);
        index
    }

    /// Takes from a sender's load, and forgets a sender that has none left.
    pub fn credit(&mut self, index: usize, load: Load) {
        self.slab[index].load = self.slab[index].load - load;
        if self.slab[index].load.messages == 0 {
            self.by_name.remove(&self.slab.remove(index).name);
        }
        self.mark_stale(index);
    }

    fn mark_stale(&mut self, index: usize) {
        for slot in &mut self.rankings {
            match slot {
                // Nobody has asked for so long that starting again is the cheaper way.
                Some(ranking) if ranking.stale.len() > 1024 + 2 * self.slab.len() => *slot = None,
                Some(ranking) if ranking.stale.last() != Some(&index) => ranking.stale.push(index),
                _ => {}
            }
        }
    }

    pub fn heaviest(&mut self, measure: Measure) -> Option<(Arc<str>, Load)> {
        let Ranking { order, ranks, stale } = &mut **self.rankings[measure as usize]
            .get_or_insert_with(|| {
                Box::new(Ranking {
                    stale: self.by_name.values().copied().collect(),
                    ..Ranking::default()
                })
            });
        for index in stale.drain(..) {
            if let Some(old) = ranks.remove(&index) {
                order.remove(&old);
            }
            if let Some(sender) = self.slab.get(index) {
                let rank = (
                    sender.load.by(measure),
                    first_bytes(&sender.name),
                    sender.name.clone(),
                    index,
                );
                order.insert(rank.clone());
                ranks.insert(index, rank);
            }
        }
        order.last().map(|(.., name, index)| (name.clone(), self.slab[*index].load))
    }
}

impl Index<usize> for Senders {
    type Output = Sender;

    fn index(&self, index: usize) -> &Sender {
        &self.slab[index]
    }
}

impl IndexMut<usize> for Senders {
    fn index_mut(&mut self, index: usize) -> &mut Sender {
        &mut self.slab[index]
    }
}
