//! Waiting for mail or for a fate, and the loop that every blocking wait shares.

use std::time::{Duration, Instant};

use super::{Access, Mailbox};
use crate::rules::Txn;
use crate::signal::Signal;
use crate::store::StoreResult;
use crate::{Fate, Result, Seq};

/// Another process cannot raise our signal, so a shared mailbox is asked again: soon at first,
/// then at this interval.
const LONGEST_POLL: Duration = Duration::from_millis(50);
const FIRST_POLL: Duration = Duration::from_millis(1);
/// Stands in for "no limit" where an API needs a number.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

/// How a wait for mail ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Waited {
    /// There is mail to take.
    Mail,
    /// The time ran out.
    TimedOut,
    /// The mailbox is closed and empty.
    Closed,
}

/// The result of one look at a mailbox.
pub(super) enum Look<T> {
    Done(T),
    /// Not yet; with the time after which that may change by itself.
    Again(Option<Duration>),
}

impl<T> Look<T> {
    pub fn done_or_again(done: Option<T>, txn: &mut Txn<'_>) -> StoreResult<Self> {
        Ok(match done {
            Some(value) => Self::Done(value),
            None => Self::Again(txn.next_change()?),
        })
    }
}

/// Says how long to sleep between looks.
pub(super) struct Pacer {
    timeout: Option<Duration>,
    poll: Option<Duration>,
}

impl Pacer {
    pub fn new(mailbox: &Mailbox, timeout: Option<Duration>) -> Self {
        Self { timeout, poll: mailbox.is_shared().then_some(FIRST_POLL) }
    }

    /// `None` once the time is up.
    pub fn next_sleep(
        &mut self,
        elapsed: Duration,
        next_change: Option<Duration>,
    ) -> Option<Duration> {
        let left = self.timeout.map_or(LONGEST_SLEEP, |timeout| timeout.saturating_sub(elapsed));
        let poll = self.poll;
        self.poll = poll.map(|poll| (poll * 2).min(LONGEST_POLL));
        (!left.is_zero()).then(|| {
            [poll, next_change].into_iter().flatten().fold(left.min(LONGEST_SLEEP), Duration::min)
        })
    }
}

impl Mailbox {
    /// Waits until there is mail to take, so that a host can start a run for an idle agent. It
    /// takes nothing. `None` waits without limit.
    pub fn wait(&self, timeout: Option<Duration>) -> Result<Waited> {
        Ok(self
            .block_on(&self.0.mail, timeout, || self.look_for_mail())?
            .unwrap_or(Waited::TimedOut))
    }

    /// Waits until a message's fate is final, and returns it. If the time runs out, returns the
    /// fate so far. `None` is as for [`fate`](Self::fate).
    pub fn wait_for_fate(&self, seq: Seq, timeout: Option<Duration>) -> Result<Option<Fate>> {
        self.block_on(&self.0.room, timeout, || self.look_for_fate(seq))?
            .map_or_else(|| self.fate(seq), Ok)
    }

    pub(super) fn look_for_mail(&self) -> Result<Look<Waited>> {
        self.transact(Access::Take, |txn| {
            txn.catch_up()?;
            let closed =
                (txn.head.closed && txn.head.pending.messages == 0).then_some(Waited::Closed);
            Look::done_or_again(txn.mail_is_ready().then_some(Waited::Mail).or(closed), txn)
        })
    }

    pub(super) fn look_for_fate(&self, seq: Seq) -> Result<Look<Option<Fate>>> {
        self.transact(Access::Read, |txn| {
            let fate = txn.fate(seq)?;
            Look::done_or_again(fate.is_none_or(Fate::is_final).then_some(fate), txn)
        })
    }

    /// Looks until `look` is done, or else until the time is up.
    pub(super) fn block_on<T>(
        &self,
        signal: &Signal,
        timeout: Option<Duration>,
        mut look: impl FnMut() -> Result<Look<T>>,
    ) -> Result<Option<T>> {
        let (start, mut pacer) = (Instant::now(), Pacer::new(self, timeout));
        loop {
            let armed = signal.arm();
            match look()? {
                Look::Done(value) => return Ok(Some(value)),
                Look::Again(next_change) => match pacer.next_sleep(start.elapsed(), next_change) {
                    Some(at_most) => signal.sleep(armed, at_most),
                    None => return Ok(None),
                },
            }
        }
    }
}
