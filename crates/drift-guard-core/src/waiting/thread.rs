//! Driving a wait on the calling thread.

use std::sync::{Arc, PoisonError};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use super::{Step, Wait};
use crate::Result;
use crate::sync::{Condvar, Mutex, lock};

/// How often [`Wait::block_while`] asks whether to go on.
const CHECK_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Default)]
struct Bell {
    has_rung: Mutex<bool>,
    sleeper: Condvar,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        *lock(&self.has_rung) = true;
        self.sleeper.notify_one();
    }
}

impl Bell {
    /// Returns whether it rang. It may return early.
    fn sleep(&self, at_most: Duration) -> bool {
        let mut has_rung = lock(&self.has_rung);
        if !*has_rung {
            let woken = self.sleeper.wait_timeout(has_rung, at_most);
            has_rung = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
        std::mem::take(&mut has_rung)
    }
}

impl<T> Wait<T> {
    /// Blocks until the wait is over.
    pub fn block(mut self) -> Result<T> {
        let bell = Arc::new(Bell::default());
        let waker = Waker::from(bell.clone());
        loop {
            match self.look(&waker)? {
                Step::Done(value) => return Ok(value),
                Step::Sleep(at_most) => bell.sleep(at_most),
            };
        }
    }

    /// As [`block`](Self::block), but returns `None` once `keep_waiting` says no. That is asked
    /// about every 50 ms, at no cost to the store.
    pub fn block_while(&mut self, mut keep_waiting: impl FnMut() -> bool) -> Result<Option<T>> {
        let bell = Arc::new(Bell::default());
        let waker = Waker::from(bell.clone());
        loop {
            let until = match self.look(&waker)? {
                Step::Done(value) => return Ok(Some(value)),
                Step::Sleep(at_most) => Instant::now() + at_most,
            };
            loop {
                if !keep_waiting() {
                    return Ok(None);
                }
                let left = until.saturating_duration_since(Instant::now());
                if left.is_zero() || bell.sleep(left.min(CHECK_INTERVAL)) {
                    break;
                }
            }
        }
    }
}
