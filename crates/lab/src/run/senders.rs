//! The sending side of a real mailbox, on a simulated clock.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use drift_guard_core::{
    Clock, Error, Fate, Mailbox, ManualClock, Message, Neighbours, Policy, Refusal, Sent, Seq,
};

use crate::{Outcome, Result};

/// Sends messages, and keeps track of what becomes of each. They are numbered from 0, as they come.
pub(crate) struct Senders<'a> {
    pub mailbox: Mailbox,
    clock: Arc<ManualClock>,
    policy: Policy,
    mail: Vec<(Duration, &'a Message)>,
    /// What is known so far of each message.
    outcomes: Vec<Outcome>,
    /// The messages that were queued, in the order of their `Seq`.
    queued: Vec<usize>,
    /// The queued messages whose fate was not final when last asked.
    unsettled: Vec<(usize, Seq)>,
    /// Under `block`, the sends that wait for room: since when, and which. Threads would make the
    /// figures depend on the machine, so a wait is a send that is tried again after each boundary.
    waiting: BTreeSet<(Duration, usize)>,
    /// For each sender that waits, the messages that it has not been able to start sending.
    backlogs: HashMap<&'a str, VecDeque<usize>>,
    /// How long senders have waited for room, in all.
    pub stalled: Duration,
    /// Whether `max_messages` or `max_bytes` has stood in a message's way.
    pub was_full: bool,
    /// Whether `boundary_bytes` has.
    pub was_too_large: bool,
}

impl<'a> Senders<'a> {
    pub fn new(policy: &Policy) -> Result<Self> {
        let clock = Arc::new(ManualClock::default());
        let policy = policy.clone().with_history(history_under(policy)).with_log_bytes(0);
        let builder = Mailbox::builder().policy(policy.clone()).clock(clock.clone());
        Ok(Self {
            mailbox: builder.neighbours(Arc::new(Strangers)).open("compare")?,
            clock,
            policy,
            mail: Vec::new(),
            outcomes: Vec::new(),
            queued: Vec::new(),
            unsettled: Vec::new(),
            waiting: BTreeSet::new(),
            backlogs: HashMap::new(),
            stalled: Duration::ZERO,
            was_full: false,
            was_too_large: false,
        })
    }

    pub fn send(&mut self, at: Duration, message: &'a Message) -> Result<()> {
        self.advance_to(at)?;
        let index = self.mail.len();
        self.mail.push((at, message));
        self.outcomes.push(Outcome::Blocked);
        if let Some(backlog) = self.backlogs.get_mut(message.sender()) {
            backlog.push_back(index);
        } else if !self.try_send(index)? {
            self.backlogs.insert(message.sender(), VecDeque::new());
            self.waiting.insert((at, index));
        }
        Ok(())
    }

    /// Moves the clock, and refuses the sends that have waited too long by then.
    pub fn advance_to(&mut self, now: Duration) -> Result<()> {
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
    pub fn retry(&mut self, now: Duration) -> Result<()> {
        while let Some(&(_, index)) = self.waiting.first()
            && self.try_send(index)?
        {
            self.end_longest_wait(now);
        }
        Ok(())
    }

    pub fn any_waits(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// The messages that the mailbox has queued, but for the first `count`.
    pub fn queued_since(
        &self,
        count: usize,
    ) -> impl DoubleEndedIterator<Item = &'a Message> + ExactSizeIterator {
        self.queued[count..].iter().map(|&index| self.mail[index].1)
    }

    /// Notes that a batch held `seq`, so that its fate need not be asked. Returns its number.
    pub fn note_taken(&mut self, seq: Seq) -> usize {
        let index = self.queued[seq.0 as usize - 1];
        self.outcomes[index] = Outcome::Accepted;
        index
    }

    pub fn outcomes(&mut self) -> Result<Vec<Outcome>> {
        self.ask_fates()?;
        Ok(std::mem::take(&mut self.outcomes))
    }

    /// Returns false if the sender has to wait.
    fn try_send(&mut self, index: usize) -> Result<bool> {
        self.outcomes[index] = match self.mailbox.offer(self.mail[index].1) {
            Ok(Some(posted)) => match posted.sent {
                Sent::Queued(seq) => {
                    self.queued.push(index);
                    self.unsettled.push((index, seq));
                    Outcome::Held
                }
                _ => Outcome::Duplicate,
            },
            Ok(None) => {
                self.was_full = true;
                return Ok(false);
            }
            Err(Error::Refused(refusal)) => {
                match refusal {
                    Refusal::TooLarge { setting: "boundary_bytes", .. } => {
                        self.was_too_large = true
                    }
                    _ => self.was_full = true,
                }
                Outcome::Refused
            }
            Err(error) => return Err(error.into()),
        };
        if self.unsettled.len() >= most_unsettled(&self.policy) {
            self.ask_fates()?;
        }
        Ok(true)
    }

    fn ask_fates(&mut self) -> Result<()> {
        // To ask the fate of each pending message would search the mailbox once for each.
        let pending: HashSet<Seq> =
            self.mailbox.peek(usize::MAX)?.iter().map(|entry| entry.seq).collect();
        for (index, seq) in self.unsettled.extract_if(.., |(_, seq)| !pending.contains(seq)) {
            if self.outcomes[index] == Outcome::Accepted {
                continue;
            }
            self.outcomes[index] = match self.mailbox.fate(seq)? {
                Some(Fate::Evicted(_)) => {
                    self.was_full = true;
                    Outcome::Evicted
                }
                Some(Fate::Returned) => Outcome::Returned,
                Some(Fate::Superseded) => Outcome::Superseded,
                Some(Fate::Expired) => Outcome::Expired,
                // The mailbox's word that it delivered is not taken: the requests must show it.
                _ => Outcome::Accepted,
            };
        }
        Ok(())
    }

    /// Its sender goes on to its next message.
    fn end_longest_wait(&mut self, now: Duration) {
        let Some((since, index)) = self.waiting.pop_first() else { return };
        self.stalled += now.saturating_sub(since);
        let sender = self.mail[index].1.sender();
        if let Some(next) = self.backlogs.get_mut(sender).and_then(VecDeque::pop_front) {
            self.waiting.insert((now.max(self.mail[next].0), next));
        } else {
            self.backlogs.remove(sender);
        }
    }
}

/// A mailbox takes a question only if an answer has somewhere to go. None is given here.
#[derive(Debug)]
struct Strangers;

impl Neighbours for Strangers {
    fn open(&self, _name: &str) -> Option<drift_guard_core::Result<Mailbox>> {
        Some(Ok(Mailbox::default()))
    }
}

/// The `history` that the simulated mailbox has.
pub(crate) fn history_under(policy: &Policy) -> usize {
    policy.history.max(most_unsettled(policy))
}

/// Fates are asked for once this many are open, so the mailbox must remember as many. At least
/// half of them are final by then, which keeps the cost of a long run linear.
fn most_unsettled(policy: &Policy) -> usize {
    policy.max_messages.saturating_mul(2)
}
