//! Which settings a replay put to the test. One that it never met could have had another value.

use drift_guard_core::{Message, Policy};

use crate::run::senders::history_under;

/// A block that comes nearer than this to its budget may have had its marks shortened.
const MARGIN_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reach {
    pub was_full: bool,
    /// Whether a message had to wait for a later request, or was too large for any.
    pub met_budget: bool,
    pub was_too_large: bool,
    pub had_leftovers: bool,
    largest_batch: usize,
    sent: usize,
    /// The messages and bytes sent since the mailbox was last emptied. It holds no more than that.
    held: (usize, usize),
    most_held: (usize, usize),
}

impl Reach {
    pub(super) fn note_sent(&mut self, message: &Message) {
        self.sent += 1;
        self.held = (self.held.0 + 1, self.held.1 + message.size());
        self.most_held = (self.most_held.0.max(self.held.0), self.most_held.1.max(self.held.1));
    }

    pub(super) fn note_batch(&mut self, bytes: usize, left_behind: usize) {
        self.largest_batch = self.largest_batch.max(bytes);
        match left_behind {
            0 => self.held = (0, 0),
            _ => self.met_budget = true,
        }
    }

    /// Whether a replay under `next` would go just as this one did under `played`.
    pub(super) fn carries_over(&self, played: &Policy, next: &Policy) -> bool {
        let mut like_next = played.clone();
        let has_room = |played: usize, next: usize, most: usize| next >= played.min(most);
        let keeps_ids = history_under(played) == history_under(next) || self.sent <= played.history;
        if !self.was_full
            && keeps_ids
            && has_room(played.max_messages, next.max_messages, self.most_held.0)
            && has_room(played.max_bytes, next.max_bytes, self.most_held.1)
        {
            (like_next.max_messages, like_next.max_bytes) = (next.max_messages, next.max_bytes);
        }
        if !self.met_budget
            && self.largest_batch + MARGIN_BYTES <= played.boundary_bytes
            && next.boundary_bytes >= played.boundary_bytes
        {
            like_next.boundary_bytes = next.boundary_bytes;
        }
        // The overflow policy also decides whose mail goes first, when not all of it fits a request.
        if !self.was_full && !self.met_budget {
            like_next.overflow = next.overflow;
        }
        if !self.had_leftovers {
            like_next.leftover = next.leftover;
        }
        like_next == *next
    }
}
