//! drift-guard itself: a real mailbox and the Chat Completions adapter, on a simulated clock.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use drift_guard_adapters::BoundaryHook;
use drift_guard_adapters::wire::Format;
use drift_guard_core::{
    Clock, Error, Fate, Mailbox, ManualClock, Overflow, Policy, Refusal, Sent, Seq,
};
use serde_json::Value;

use super::handler::Handler;
use crate::transcript::as_transcript;
use crate::{Arrival, Outcome, Result, Scenario};

pub(super) struct DriftGuard<'a> {
    arrivals: &'a [Arrival],
    mailbox: Mailbox,
    clock: Arc<ManualClock>,
    policy: Policy,
    /// What is known so far of each message that has arrived.
    outcomes: Vec<Outcome>,
    /// The queued messages whose fate was not final when last asked.
    unsettled: Vec<(usize, Seq)>,
    /// Under `block`, the sends that wait for room: since when, and which. Threads would make the
    /// figures depend on the machine, so a wait is a send that is tried again after each boundary.
    waiting: BTreeSet<(Duration, usize)>,
    /// For each sender that waits, the messages that it has not been able to start sending.
    backlogs: HashMap<&'a str, VecDeque<usize>>,
}

impl<'a> DriftGuard<'a> {
    pub fn new(scenario: &'a Scenario, policy: &Policy) -> Result<Self> {
        let clock = Arc::new(ManualClock::default());
        let policy = policy.clone().with_history(policy.history.max(most_unsettled(policy)));
        let builder = Mailbox::builder().policy(policy.clone()).clock(clock.clone());
        Ok(Self {
            arrivals: &scenario.arrivals,
            mailbox: builder.open("compare")?,
            clock,
            policy,
            outcomes: Vec::new(),
            unsettled: Vec::new(),
            waiting: BTreeSet::new(),
            backlogs: HashMap::new(),
        })
    }

    /// Returns false if the sender has to wait.
    fn try_send(&mut self, index: usize) -> Result<bool> {
        self.outcomes[index] = match self.mailbox.try_send(self.arrivals[index].message.clone()) {
            Ok(Sent::Queued(seq)) => {
                self.unsettled.push((index, seq));
                Outcome::Held
            }
            Ok(_) => Outcome::Duplicate,
            Err(Error::Refused(Refusal::Full { .. }))
                if self.policy.overflow == Overflow::Block =>
            {
                return Ok(false);
            }
            Err(Error::Refused(_)) => Outcome::Refused,
            Err(error) => return Err(error.into()),
        };
        if self.unsettled.len() >= most_unsettled(&self.policy) {
            self.ask_fates()?;
        }
        Ok(true)
    }

    fn ask_fates(&mut self) -> Result<()> {
        for (index, seq) in std::mem::take(&mut self.unsettled) {
            self.outcomes[index] = match self.mailbox.fate(seq)? {
                Some(Fate::Pending) => {
                    self.unsettled.push((index, seq));
                    Outcome::Held
                }
                Some(Fate::Evicted(_)) => Outcome::Evicted,
                Some(Fate::Returned) => Outcome::Returned,
                Some(Fate::Superseded) => Outcome::Superseded,
                Some(Fate::Expired) => Outcome::Expired,
                // The mailbox's word that it delivered is not taken: the requests must show it.
                _ => Outcome::Accepted,
            };
        }
        Ok(())
    }

    /// Moves the clock, and refuses the sends that have waited too long by then.
    fn advance_to(&mut self, now: Duration) -> Result<()> {
        let shown = Duration::from_millis(self.clock.now().as_millis() - 1);
        self.clock.advance(now.saturating_sub(shown));
        while let Some(&(since, index)) = self.waiting.first()
            && now.saturating_sub(since) > self.policy.block_timeout
        {
            // As in a real wait, the last thing before giving up is one more try.
            if !self.try_send(index)? {
                self.outcomes[index] = Outcome::Refused;
            }
            self.end_longest_wait(since + self.policy.block_timeout);
        }
        Ok(())
    }

    /// Lets in as many of the waiting sends as there is room for.
    fn retry(&mut self, now: Duration) -> Result<()> {
        while let Some(&(_, index)) = self.waiting.first()
            && self.try_send(index)?
        {
            self.end_longest_wait(now);
        }
        Ok(())
    }

    /// Its sender goes on to its next message.
    fn end_longest_wait(&mut self, now: Duration) {
        let Some((_, index)) = self.waiting.pop_first() else { return };
        let sender = self.arrivals[index].message.sender();
        if let Some(next) = self.backlogs.get_mut(sender).and_then(VecDeque::pop_front) {
            self.waiting.insert((now.max(self.arrivals[next].at), next));
        } else {
            self.backlogs.remove(sender);
        }
    }
}

impl Handler for DriftGuard<'_> {
    fn arrive(&mut self, arrival: &Arrival) -> Result<()> {
        self.advance_to(arrival.at)?;
        let index = self.outcomes.len();
        self.outcomes.push(Outcome::Blocked);
        let sender = self.arrivals[index].message.sender();
        if let Some(backlog) = self.backlogs.get_mut(sender) {
            backlog.push_back(index);
        } else if !self.try_send(index)? {
            self.backlogs.insert(sender, VecDeque::new());
            self.waiting.insert((arrival.at, index));
        }
        Ok(())
    }

    fn at_boundary(&mut self, messages: &mut Vec<Value>, now: Duration) -> Result<()> {
        self.advance_to(now)?;
        as_transcript(messages, |list| Format::OpenAiChat.deliver(&self.mailbox, list))?;
        self.retry(now)
    }

    fn next_turn(&mut self, messages: &mut Vec<Value>, now: Duration) -> Result<bool> {
        self.advance_to(now)?;
        let end = as_transcript(messages, |list| Format::OpenAiChat.end_run(&self.mailbox, list))?;
        self.retry(now)?;
        Ok(end.is_placed())
    }

    fn outcomes(&mut self) -> Result<Vec<Outcome>> {
        self.ask_fates()?;
        Ok(std::mem::take(&mut self.outcomes))
    }
}

/// Fates are asked for once this many are open, so the mailbox must remember as many. At least
/// half of them are final by then, which keeps the cost of a long run linear.
fn most_unsettled(policy: &Policy) -> usize {
    policy.max_messages.saturating_mul(2)
}
