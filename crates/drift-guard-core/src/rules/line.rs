//! Whose turn it is: the user first, then urgent mail, and nobody waits for ever.

use super::Txn;
use crate::store::{Class, Pick, Slot, StoreResult};
use crate::{Entry, Overflow};

/// After so many batches with urgent mail and no other, the next begins with an ordinary message.
const MOST_PASSED_OVER: u8 = 3;

impl Txn<'_> {
    pub(super) fn senders_take_turns(&self) -> bool {
        self.head.policy.overflow == Overflow::Fair
    }

    /// The next message of a batch that holds `chosen`.
    pub(super) fn next_up(&mut self, chosen: &[Entry]) -> StoreResult<Option<Slot>> {
        let pick = if self.senders_take_turns() {
            let users = self.head.line.users.messages > 0;
            let [ordinary, urgent] = [false, true].map(|urgent| Class { users, urgent });
            let is_overdue = self.head.line.passed_over[usize::from(users)] >= MOST_PASSED_OVER
                && self.head.count_of(ordinary) > 0
                && !chosen.iter().any(|entry| Class::of(entry) == ordinary);
            Pick::InTurn(if is_overdue || self.head.count_of(urgent) == 0 {
                ordinary
            } else {
                urgent
            })
        } else {
            Pick::Oldest { urgent: self.head.urgent > 0 }
        };
        self.find_if(self.head.pending.messages > 0, pick)
    }

    /// Counted once a batch is delivered, so that a failed request costs nobody a turn.
    pub(super) fn count_passing_over(&mut self, delivered: &[&Entry]) {
        for users in [false, true] {
            let had =
                |urgent| delivered.iter().any(|entry| Class::of(entry) == Class { users, urgent });
            let waits = self.head.count_of(Class { users, urgent: false }) > 0;
            let count = &mut self.head.line.passed_over[usize::from(users)];
            *count = match waits && !had(false) {
                true => MOST_PASSED_OVER.min(count.saturating_add(u8::from(had(true)))),
                false => 0,
            };
        }
    }
}
