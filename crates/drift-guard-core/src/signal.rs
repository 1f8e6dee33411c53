//! Waking the threads and tasks that wait for a mailbox to change.

use std::sync::PoisonError;
use std::sync::atomic::Ordering;
use std::time::Duration;

use crate::sync::{AtomicBool, Condvar, Mutex, lock};

/// A waiter arms the signal, looks at the mailbox under its lock, and only then sleeps. That lock
/// orders the arming before any later change, so `raise` can get by on one relaxed load.
#[derive(Debug, Default)]
pub(crate) struct Signal {
    armed: AtomicBool,
    raised: Mutex<u32>,
    threads: Condvar,
    #[cfg(feature = "tokio")]
    tasks: tokio::sync::Notify,
}

/// How often the signal had been raised when a waiter armed it.
#[derive(Clone, Copy)]
pub(crate) struct Armed(u32);

impl Signal {
    pub fn arm(&self) -> Armed {
        let raised = lock(&self.raised);
        self.armed.store(true, Ordering::Relaxed);
        Armed(*raised)
    }

    pub fn raise(&self) {
        if self.armed.load(Ordering::Relaxed) {
            let mut raised = lock(&self.raised);
            self.armed.store(false, Ordering::Relaxed);
            *raised = raised.wrapping_add(1);
            drop(raised);
            self.threads.notify_all();
            #[cfg(feature = "tokio")]
            self.tasks.notify_waiters();
        }
    }

    /// May return early.
    pub fn sleep(&self, armed: Armed, at_most: Duration) {
        let raised = lock(&self.raised);
        if *raised == armed.0 {
            drop(
                self.threads.wait_timeout(raised, at_most).unwrap_or_else(PoisonError::into_inner),
            );
        }
    }

    #[cfg(feature = "tokio")]
    pub async fn sleep_async(&self, armed: Armed, at_most: Duration) {
        // `notify_waiters` reaches a future from the moment that it is made.
        let notified = self.tasks.notified();
        if *lock(&self.raised) == armed.0 {
            let _ = tokio::time::timeout(at_most, notified).await;
        }
    }
}
