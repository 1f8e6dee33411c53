//! Doubly linked lists over slab indices.

const NONE: usize = usize::MAX;

/// The two ends of one list.
#[derive(Clone, Copy, Debug)]
pub(super) struct Chain {
    first: usize,
    last: usize,
}

impl Default for Chain {
    fn default() -> Self {
        Self { first: NONE, last: NONE }
    }
}

impl Chain {
    pub fn first(self) -> Option<usize> {
        present(self.first)
    }

    pub fn last(self) -> Option<usize> {
        present(self.last)
    }
}

fn present(index: usize) -> Option<usize> {
    (index != NONE).then_some(index)
}

#[derive(Clone, Copy, Debug)]
struct Link {
    previous: usize,
    next: usize,
}

/// The links of any number of chains, where an index is in at most one of them.
#[derive(Debug, Default)]
pub(super) struct Links(Vec<Link>);

impl Links {
    pub fn next(&self, index: usize) -> Option<usize> {
        present(self.0[index].next)
    }

    pub fn iter(&self, chain: Chain) -> impl Iterator<Item = usize> {
        std::iter::successors(chain.first(), |&index| self.next(index))
    }

    pub fn iter_back(&self, chain: Chain) -> impl Iterator<Item = usize> {
        std::iter::successors(chain.last(), |&index| present(self.0[index].previous))
    }

    pub fn push_back(&mut self, chain: &mut Chain, index: usize) {
        self.insert(chain, index, None);
    }

    pub fn push_front(&mut self, chain: &mut Chain, index: usize) {
        self.insert(chain, index, chain.first());
    }

    /// Inserts `index` in front of `before`, or at the back.
    pub fn insert(&mut self, chain: &mut Chain, index: usize, before: Option<usize>) {
        if index >= self.0.len() {
            self.0.resize(index + 1, Link { previous: NONE, next: NONE });
        }
        let previous =
            std::mem::replace(before.map_or(&mut chain.last, |at| &mut self.0[at].previous), index);
        *present(previous).map_or(&mut chain.first, |at| &mut self.0[at].next) = index;
        self.0[index] = Link { previous, next: before.unwrap_or(NONE) };
    }

    pub fn unlink(&mut self, chain: &mut Chain, index: usize) {
        let Link { previous, next } = self.0[index];
        *present(previous).map_or(&mut chain.first, |at| &mut self.0[at].next) = next;
        *present(next).map_or(&mut chain.last, |at| &mut self.0[at].previous) = previous;
    }
}
