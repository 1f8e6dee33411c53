//! Waits that end when the user asks the evaluation to stop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::model::Failure;

/// A signal handler can only set a flag, so the flag is looked at this often.
const TICK: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub(super) struct Interrupt<'a>(pub &'a AtomicBool);

impl Interrupt<'_> {
    pub fn check(self) -> Result<(), Failure> {
        match self.0.load(Ordering::Relaxed) {
            true => Err(Failure::Fatal("interrupted".into())),
            false => Ok(()),
        }
    }

    /// May return early, so call it in a loop.
    pub fn sleep(self, at_most: Duration) -> Result<(), Failure> {
        thread::sleep(at_most.min(TICK));
        self.check()
    }

    /// Runs `work` on a thread of its own, which is left behind if the user will not wait.
    pub fn wait_for<T: Send + 'static>(
        self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Failure> {
        self.check()?;
        let (done, result) = mpsc::channel();
        let started = thread::Builder::new().spawn(move || drop(done.send(work())));
        started.map_err(|error| Failure::Fatal(format!("cannot start a thread: {error}")))?;
        loop {
            match result.recv_timeout(TICK) {
                Ok(result) => return Ok(result),
                Err(RecvTimeoutError::Timeout) => self.check()?,
                Err(error) => return Err(Failure::Fatal(format!("a request was lost: {error}"))),
            }
        }
    }
}
