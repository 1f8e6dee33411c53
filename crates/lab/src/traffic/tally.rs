//! The figures of a replay, in a form that adds up over agents and days.

use std::time::Duration;

use drift_guard_core::Policy;

use super::agent::{Agent, Class};
use super::replay::Replayed;
use crate::Outcome;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tally {
    pub calls: usize,
    pub extra_calls: usize,
    pub sent: usize,
    pub delivered: usize,
    outcomes: [usize; Outcome::Expired as usize + 1],
    /// By [`Class`]. A duplicate, or a message that a newer one replaced, is not missed.
    unread: [usize; 3],
    late: [usize; 3],
    pub total_wait: Duration,
    pub longest_delay: Option<usize>,
    pub bytes: usize,
    pub largest_request: usize,
    /// What requests held beyond the default `boundary_bytes`.
    pub excess_bytes: usize,
    pub stalled: Duration,
}

impl Tally {
    pub fn of(agent: &Agent, replayed: &Replayed, late_after: Duration) -> Self {
        let sizes = replayed.requests.iter().map(|&(_, bytes)| bytes);
        let usual = Policy::default().boundary_bytes;
        let mut tally = Self {
            calls: replayed.calls,
            extra_calls: replayed.extra_calls.len(),
            sent: replayed.outcomes.len(),
            bytes: sizes.clone().sum(),
            largest_request: sizes.clone().max().unwrap_or(0),
            excess_bytes: sizes.map(|bytes| bytes.saturating_sub(usual)).sum(),
            stalled: replayed.stalled,
            ..Self::default()
        };
        let fates = replayed.outcomes.iter().zip(&replayed.readings);
        for (mail, (&outcome, read)) in agent.mail[replayed.first..].iter().zip(fates) {
            tally.outcomes[outcome as usize] += 1;
            if let Some(read) = read {
                let wait = read.at - mail.at;
                tally.delivered += 1;
                tally.late[mail.class as usize] += usize::from(wait > late_after);
                tally.total_wait += wait;
                tally.longest_delay = tally.longest_delay.max(Some(read.delay));
            } else if !matches!(outcome, Outcome::Duplicate | Outcome::Superseded) {
                tally.unread[mail.class as usize] += 1;
            }
        }
        tally
    }

    pub fn add(&mut self, other: &Self) {
        let add_each = |sums: &mut [usize], more: &[usize]| {
            sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
        };
        add_each(&mut self.outcomes, &other.outcomes);
        add_each(&mut self.unread, &other.unread);
        add_each(&mut self.late, &other.late);
        self.calls += other.calls;
        self.extra_calls += other.extra_calls;
        self.sent += other.sent;
        self.delivered += other.delivered;
        self.total_wait += other.total_wait;
        self.longest_delay = self.longest_delay.max(other.longest_delay);
        self.bytes += other.bytes;
        self.largest_request = self.largest_request.max(other.largest_request);
        self.excess_bytes += other.excess_bytes;
        self.stalled += other.stalled;
    }

    pub fn count(&self, outcome: Outcome) -> usize {
        self.outcomes[outcome as usize]
    }

    pub fn unread(&self, class: Class) -> usize {
        self.unread[class as usize]
    }

    pub fn late(&self, class: Class) -> usize {
        self.late[class as usize]
    }
}
