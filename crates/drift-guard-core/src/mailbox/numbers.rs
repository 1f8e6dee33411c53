//! Which mailbox gave this handle its numbers.
//!
//! Numbers start again in a mailbox that is made anew, after a removal or a `FLUSHALL`. A sender
//! that asks about its old message must not hear the fate of a new one.

use std::ops::RangeInclusive;

use crate::Seq;

#[derive(Default)]
pub(super) struct Numbers {
    /// The epoch of the mailbox that it last sent to, and the numbers from its first there to its last.
    latest: Option<(u64, RangeInclusive<Seq>)>,
    /// The highest that it got from any earlier mailbox.
    earlier: u64,
}

impl Numbers {
    pub fn note(&mut self, epoch: u64, seq: Seq) {
        let mut range = seq..=seq;
        match self.latest.take() {
            Some((last, known)) if last == epoch => {
                range = seq.min(*known.start())..=seq.max(*known.end())
            }
            Some((_, known)) => self.earlier = self.earlier.max(known.end().0),
            None => {}
        }
        self.latest = Some((epoch, range));
    }

    /// Whether `seq` would mean a message of an earlier mailbox than the one of this `epoch`.
    pub fn is_stale(&self, epoch: u64, seq: Seq) -> bool {
        self.latest.as_ref().is_some_and(|(last, known)| match *last == epoch {
            true => seq.0 <= self.earlier && !known.contains(&seq),
            false => seq.0 <= self.earlier.max(known.end().0),
        })
    }
}
