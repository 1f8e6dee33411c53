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
    state: Mutex<State>,
    threads: Condvar,
}

#[derive(Debug, Default)]
struct State {
    raised: u32,
    /// Made for the first task that sleeps, so that an idle mailbox stays small.
    #[cfg(feature = "tokio")]
    tasks: Option<std::sync::Arc<tokio::sync::Notify>>,
}

/// How often the signal had been raised when a waiter armed it.
#[derive(Clone, Copy)]
pub(crate) struct Armed(u32);

impl Signal {
    pub fn arm(&self) -> Armed {
        let state = lock(&self.state);
        self.armed.store(true, Ordering::Relaxed);
        Armed(state.raised)
    }

    #[inline]
    pub fn raise(&self) {
        if self.armed.load(Ordering::Relaxed) {
            self.wake();
        }
    }

    #[cold]
    fn wake(&self) {
        let mut state = lock(&self.state);
        self.armed.store(false, Ordering::Relaxed);
        state.raised = state.raised.wrapping_add(1);
        #[cfg(feature = "tokio")]
        let tasks = state.tasks.clone();
        drop(state);
        self.threads.notify_all();
        #[cfg(feature = "tokio")]
        if let Some(tasks) = tasks {
            tasks.notify_waiters();
        }
    }

    /// May return early.
    pub fn sleep(&self, armed: Armed, at_most: Duration) {
        let state = lock(&self.state);
        if state.raised == armed.0 {
            drop(self.threads.wait_timeout(state, at_most).unwrap_or_else(PoisonError::into_inner));
        }
    }

    #[cfg(feature = "tokio")]
    pub async fn sleep_async(&self, armed: Armed, at_most: Duration) {
        let tasks = lock(&self.state).tasks.get_or_insert_default().clone();
        // `notify_waiters` reaches a future from the moment that it is made.
        let notified = tasks.notified();
        if lock(&self.state).raised == armed.0 {
            let _ = tokio::time::timeout(at_most, notified).await;
        }
    }
}
