//! Where a wait hears of changes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::Waker;
use std::time::Duration;

use crate::listener;
use crate::signal::Signal;
use crate::store::{Store, StoreResult, Topics};

/// Stands in for "no limit" where an API needs a number.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);
/// A wait on a store also looks now and then, in case a change never reached the feed.
const SLOW_POLL: Duration = Duration::from_secs(5);
/// With many waits each looks less often, so that together they look about this often.
const BETWEEN_POLLS: Duration = Duration::from_millis(100);
/// Nothing says when a caller's own clock moves.
const OWN_CLOCK_POLL: Duration = Duration::from_millis(50);

pub(crate) enum Source {
    Memory(Arc<dyn AsRef<Signal> + Send + Sync>),
    Store { store: Arc<dyn Store>, mailbox: Arc<str>, has_own_clock: bool },
}

pub(crate) struct Watch {
    source: Source,
    topics: Topics,
    id: u64,
}

impl Watch {
    pub fn new(source: Source, topics: Topics) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self { source, topics, id: NEXT_ID.fetch_add(1, Ordering::Relaxed) }
    }

    pub(super) fn does_io(&self) -> bool {
        matches!(self.source, Source::Store { .. })
    }

    pub(super) fn arm(&self, waker: &Waker) {
        match &self.source {
            Source::Memory(signal) => (**signal).as_ref().arm(self.id, self.topics, waker),
            Source::Store { store, mailbox, .. } => {
                listener::arm(store, mailbox, self.id, self.topics, waker)
            }
        }
    }

    /// Makes sure that a change will wake the wait.
    pub(super) fn longest_sleep(&self) -> StoreResult<Duration> {
        let Source::Store { store, mailbox, has_own_clock } = &self.source else {
            return Ok(LONGEST_SLEEP);
        };
        let mailboxes = listener::listen(store)?;
        Ok(match &**mailbox {
            _ if *has_own_clock => OWN_CLOCK_POLL,
            listener::ANY_MAILBOX => SLOW_POLL,
            // Spread, so that waits that began together do not look together.
            _ => {
                let spread = 1.0 + (self.id % 64) as f64 / 64.0;
                BETWEEN_POLLS.mul_f64(mailboxes as f64 * spread).clamp(SLOW_POLL, LONGEST_SLEEP)
            }
        })
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        match &self.source {
            Source::Memory(signal) => (**signal).as_ref().disarm(self.id),
            Source::Store { store, mailbox, .. } => listener::disarm(store, mailbox, self.id),
        }
    }
}
