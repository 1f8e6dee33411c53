//! The senders that have mail pending, and which of them is the heaviest.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use foldhash::HashMap;
use slab::Slab;

use super::chain::Chain;
use super::ranking::Ranking;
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
    rankings: [Option<Ranking<Rank>>; 2],
}

/// A sender's weight and its index.
type Rank = (usize, usize);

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
        self.rank_again(index);
        index
    }

    /// For a message that has changed its size.
    pub fn adjust(&mut self, index: usize, before: Load, after: Load) {
        self.slab[index].load = self.slab[index].load - before + after;
        self.rank_again(index);
    }

    /// Takes from a sender's load, and forgets a sender that has none left.
    pub fn credit(&mut self, index: usize, load: Load) {
        self.slab[index].load = self.slab[index].load - load;
        if self.slab[index].load.messages == 0 {
            self.by_name.remove(&self.slab.remove(index).name);
        }
        self.rank_again(index);
    }

    fn rank_again(&mut self, index: usize) {
        for measure in [Measure::Messages, Measure::Bytes] {
            let slot = &mut self.rankings[measure as usize];
            match slot {
                Some(ranking) if index < ranking.places() => {
                    rank(ranking, &self.slab, index, measure)
                }
                // The slab has doubled, so building a larger ranking is rare.
                Some(_) => *slot = None,
                None => {}
            }
        }
    }

    pub fn heaviest(&mut self, measure: Measure) -> Option<(Arc<str>, Load)> {
        let ranking = self.rankings[measure as usize].get_or_insert_with(|| {
            let mut ranking = Ranking::with_places(self.slab.capacity());
            self.slab.iter().for_each(|(index, _)| rank(&mut ranking, &self.slab, index, measure));
            ranking
        });
        let sender = &self.slab[ranking.winner()?.1];
        Some((sender.name.clone(), sender.load))
    }
}

fn rank(ranking: &mut Ranking<Rank>, slab: &Slab<Sender>, index: usize, measure: Measure) {
    let rank = slab.get(index).map(|sender| (sender.load.by(measure), index));
    ranking.set(index, rank, |(weight, index), (other_weight, other)| {
        weight.cmp(&other_weight).then_with(|| slab[index].name.cmp(&slab[other].name)).is_gt()
    });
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
