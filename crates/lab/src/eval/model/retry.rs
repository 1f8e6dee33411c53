//! When to try again, and when to give up.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::failure::Failure;
use super::http::{Cause, FailedTry};
use super::reply::Reply;
use crate::eval::event::{Event, Observer};
use crate::eval::interrupt::Interrupt;

const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// A server that asks for more has run out of quota. It is better to stop, and resume later.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

pub(super) struct Retrier<'a> {
    retries: u32,
    interrupt: Interrupt<'a>,
    observer: Observer<'a>,
    state: Mutex<State>,
}

/// Shared by all jobs, since a rate limit is.
struct State {
    next_try_at: Instant,
    was_reached: bool,
}

impl<'a> Retrier<'a> {
    pub fn new(retries: u32, interrupt: Interrupt<'a>, observer: Observer<'a>) -> Self {
        let state = State { next_try_at: Instant::now(), was_reached: false };
        Self { retries, interrupt, observer, state: Mutex::new(state) }
    }

    pub fn run(&self, try_once: impl Fn() -> Result<Reply, FailedTry>) -> Result<Reply, Failure> {
        let mut tries = 0;
        loop {
            self.wait_for_backoff()?;
            let result = try_once();
            let mut state = self.state();
            let FailedTry { reason, cause } = match result {
                Ok(reply) => {
                    state.was_reached = true;
                    return Ok(reply);
                }
                Err(failed) => failed,
            };
            state.was_reached |= cause != Cause::Unreachable;
            let wait = match cause {
                Cause::Rejected => return Err(Failure::Request(reason)),
                Cause::Misconfigured | Cause::Stopped => return Err(Failure::Fatal(reason)),
                Cause::Unreachable if !state.was_reached => return Err(Failure::Fatal(reason)),
                Cause::Temporary(Some(asked)) if asked > LONGEST_WAIT => {
                    let seconds = asked.as_secs();
                    return Err(Failure::Fatal(format!("{reason}; it asks to wait {seconds} s")));
                }
                Cause::Temporary(Some(asked)) => asked,
                _ if tries == self.retries => Duration::ZERO,
                _ => LONGEST_BACKOFF.min(Duration::from_secs(2u64.saturating_pow(tries))),
            };
            // Even if this request is given up, the next must wait as long as the server asked.
            state.next_try_at = state.next_try_at.max(Instant::now() + wait);
            if tries == self.retries {
                return Err(Failure::Request(reason));
            }
            drop(state);
            (self.observer)(Event::Retrying { reason: &reason, wait });
            tries += 1;
        }
    }

    fn wait_for_backoff(&self) -> Result<(), Failure> {
        let left = || self.state().next_try_at.checked_duration_since(Instant::now());
        while let Some(left) = left() {
            self.interrupt.sleep(left)?;
        }
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
