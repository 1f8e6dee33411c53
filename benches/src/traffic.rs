//! One loud and one quiet sender against an agent that reads a batch at each boundary.

use std::collections::VecDeque;

use drift_guard_core::{Dedup, Error, Mailbox, Message, Overflow, Policy};

use crate::TEXT_BYTES;

/// How many times what the agent can read is sent.
pub const LOADS: [usize; 3] = [1, 2, 100];
/// Values of `max_messages`.
pub const BOUNDS: [usize; 3] = [16, 256, 100_000];
/// How many of the benchmarks' messages fit the default budget, with room to spare for notices.
pub const PER_BOUNDARY: usize = 50;

/// The default policy with `max_messages` as the limit that binds.
pub fn policy(overflow: Overflow, dedup: Dedup, bound: usize) -> Policy {
    Policy::default()
        .with_overflow(overflow)
        .with_dedup(dedup)
        .with_max_messages(bound)
        .with_max_bytes(usize::MAX)
}

/// What the quiet sender and the agent saw.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// Tries at sending, by both senders.
    pub sends: u64,
    /// Messages that the quiet sender wrote.
    pub quiet_written: usize,
    /// Those that were delivered.
    pub quiet_delivered: usize,
    /// The boundaries that passed them by, in total.
    pub quiet_delay: usize,
    /// Boundaries at which there was mail.
    pub batches: usize,
    /// The bytes of all blocks.
    pub bytes: usize,
}

/// The simulation. It has one thread, so a blocked sender is one that keeps its message and tries
/// again first thing after the next boundary.
#[derive(Debug)]
pub struct Traffic {
    mailbox: Mailbox,
    policy: Policy,
    per_step: usize,
    step: usize,
    written: usize,
    /// The steps at which the quiet sender wrote what it has not got rid of yet.
    quiet_backlog: VecDeque<usize>,
    /// The totals so far.
    pub outcome: Outcome,
}

impl Traffic {
    /// At each step, `load` times what one boundary carries is sent, one message of it by the quiet
    /// sender.
    pub fn new(policy: Policy, load: usize) -> Self {
        let mailbox = Mailbox::new(policy.clone()).expect("the policy is valid");
        let mut traffic = Self {
            mailbox,
            policy,
            per_step: 0,
            step: 0,
            written: 0,
            quiet_backlog: VecDeque::new(),
            outcome: Outcome::default(),
        };
        traffic.per_step = load * traffic.capacity();
        traffic
    }

    fn capacity(&mut self) -> usize {
        let probe = Mailbox::new(self.policy.clone()).expect("the policy is valid");
        for _ in 0..4 * PER_BOUNDARY {
            let _ = probe.try_send(self.write("loud", 0));
        }
        // One to spare: the quiet sender's name and the notices take a little more room.
        let fitted = probe.take().expect("memory cannot fail").map_or(1, |batch| batch.len());
        if fitted < self.policy.max_messages { fitted - 1 } else { fitted }
    }

    /// Enough steps to fill the mailbox, if this load ever does.
    pub fn steps_to_fill(&self) -> usize {
        let surplus = self.per_step.saturating_sub(PER_BOUNDARY + PER_BOUNDARY / 5);
        self.policy.max_messages.checked_div(surplus).unwrap_or(0) + 1
    }

    /// Every text differs, and under `dedup = id` has an id, so that dedup does its full work.
    fn write(&mut self, sender: &str, step: usize) -> Message {
        self.written += 1;
        let mut text = String::with_capacity(TEXT_BYTES);
        text.extend([step.to_string().as_str(), " ", self.written.to_string().as_str(), " "]);
        text.push_str(&crate::TEXT[text.len()..]);
        let message = Message::new(sender, text);
        if self.policy.dedup == Dedup::Id {
            message.with_id(self.written.to_string())
        } else {
            message
        }
    }

    /// Returns false if the sender is now blocked.
    fn offer(&mut self, sender: &str, step: usize) -> bool {
        self.outcome.sends += 1;
        let message = self.write(sender, step);
        match self.mailbox.try_send(message) {
            Err(Error::Refused(_)) => self.policy.overflow != Overflow::Block,
            answer => answer.map(|_| true).expect("the message is valid"),
        }
    }

    fn flush_quiet(&mut self) {
        while let Some(&step) = self.quiet_backlog.front()
            && self.offer("quiet", step)
        {
            self.quiet_backlog.pop_front();
        }
    }

    /// One step's sends, then its boundary.
    pub fn step(&mut self) {
        self.flush_quiet();
        // The golden ratio spreads the quiet sender's moment evenly over the step.
        let moment =
            ((self.step as f64 * 0.618_033_988_75).fract() * self.per_step as f64) as usize;
        let mut loud_runs = true;
        for slot in 0..self.per_step {
            if slot == moment {
                self.outcome.quiet_written += 1;
                self.quiet_backlog.push_back(self.step);
                self.flush_quiet();
            } else if loud_runs {
                loud_runs = self.offer("loud", self.step);
            }
        }
        self.boundary();
    }

    /// Lets the agent read all that is left.
    pub fn finish(&mut self) {
        self.flush_quiet();
        while self.boundary() {
            self.flush_quiet();
        }
    }

    fn boundary(&mut self) -> bool {
        self.step += 1;
        let Some(batch) = self.mailbox.take().expect("memory cannot fail") else { return false };
        for entry in batch.entries().filter(|entry| entry.message.sender() == "quiet") {
            let written_at =
                entry.message.text().split(' ').next().and_then(|step| step.parse::<usize>().ok());
            self.outcome.quiet_delay +=
                self.step - 1 - written_at.expect("a text starts with its step");
            self.outcome.quiet_delivered += 1;
        }
        self.outcome.batches += 1;
        self.outcome.bytes +=
            batch.blocks().iter().map(|block| 1 + block.text.len()).sum::<usize>();
        batch.commit().is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quiet_outcome(overflow: Overflow, load: usize) -> (usize, usize) {
        let mut traffic = Traffic::new(policy(overflow, Dedup::Off, 16), load);
        (0..20).for_each(|_| traffic.step());
        traffic.finish();
        (traffic.outcome.quiet_delivered, traffic.outcome.quiet_delay)
    }

    #[test]
    fn a_load_of_one_loses_nothing_and_a_load_of_two_fills_half_way_through() {
        assert_eq!(quiet_outcome(Overflow::Reject, 1), (20, 0));
        assert_eq!(quiet_outcome(Overflow::Reject, 2), (10, 0));
        // What `reject` lost waits one boundary, and so may a message whose place that one takes.
        assert!(matches!(quiet_outcome(Overflow::Block, 2), (20, 10..20)));
    }
}
