//! One wait, which a thread, tokio or another language's event loop can drive.
//!
//! **Outside the public contract.** A wait holds no thread and no connection. It arms a waker, looks
//! at the mailbox, and says how long to sleep unless that waker is woken first.

#[cfg(feature = "tokio")]
mod task;
mod thread;
mod watch;

use std::fmt;
use std::task::Waker;
use std::time::{Duration, Instant};

#[cfg(feature = "tokio")]
pub(crate) use task::offload;
pub(crate) use watch::{Source, Watch};

use crate::{Error, Result, StoreErrorKind};

const FIRST_RETRY: Duration = Duration::from_millis(100);

/// What to do after a look.
#[derive(Debug)]
pub enum Step<T> {
    /// The wait is over.
    Done(T),
    /// Look again after this long, or once the waker is woken.
    Sleep(Duration),
}

/// What one look at a mailbox found.
pub(crate) enum Look<T> {
    Done(T),
    /// Not yet; with the time after which that may change by itself.
    Again(Option<Duration>),
}

/// Where a wait stands.
pub(crate) struct Progress {
    pub is_first: bool,
    /// The time is up, so this look must give an answer.
    pub is_last: bool,
    pub timeout: Option<Duration>,
}

type Looker<T> = dyn FnMut(&mut Progress) -> Result<Look<T>> + Send;

/// A wait for a `T`. Dropping it cancels it.
#[must_use]
pub struct Wait<T> {
    looker: Box<Looker<T>>,
    watch: Watch,
    second_watch: Option<Watch>,
    progress: Progress,
    start: Instant,
    /// The last pause, while the store is away.
    retry: Option<Duration>,
    /// Whether a look is safe to repeat when the store cannot tell if it was saved.
    is_repeatable: bool,
}

impl<T> Wait<T> {
    pub(crate) fn new(
        watch: Watch,
        timeout: Option<Duration>,
        looker: impl FnMut(&mut Progress) -> Result<Look<T>> + Send + 'static,
    ) -> Self {
        let (looker, start) = (Box::new(looker), Instant::now());
        let progress = Progress { is_first: true, is_last: false, timeout };
        Self {
            looker,
            watch,
            second_watch: None,
            progress,
            start,
            retry: None,
            is_repeatable: true,
        }
    }

    /// For another mailbox of the same store or registry.
    pub(crate) fn also_watching(self, watch: Watch) -> Self {
        Self { second_watch: Some(watch), ..self }
    }

    pub(crate) fn not_repeatable(self) -> Self {
        Self { is_repeatable: false, ..self }
    }

    /// For a wait that goes on from earlier calls, which have shown that the store was there.
    pub fn resumed(mut self) -> Self {
        self.progress.is_first = false;
        self
    }

    /// Whether a look may block on a store.
    pub fn does_io(&self) -> bool {
        self.watch.does_io()
    }

    /// Looks once. A store that is down fails only the first look and the last.
    pub fn look(&mut self, waker: &Waker) -> Result<Step<T>> {
        self.look_after(self.start.elapsed(), waker)
    }

    /// Ends the wait as if its time had run out.
    pub(crate) fn give_up(mut self) -> Result<T> {
        self.progress.timeout = Some(Duration::ZERO);
        self.block()
    }

    fn look_after(&mut self, elapsed: Duration, waker: &Waker) -> Result<Step<T>> {
        self.progress.is_last = self.progress.timeout.is_some_and(|timeout| elapsed >= timeout);
        self.watch.arm(waker);
        self.second_watch.iter().for_each(|watch| watch.arm(waker));
        let seen = (self.looker)(&mut self.progress);
        let Progress { is_first, is_last, timeout } = self.progress;
        self.progress.is_first = false;
        let last_retry = self.retry.take();
        let soonest = match seen {
            Ok(Look::Done(value)) => return Ok(Step::Done(value)),
            Ok(Look::Again(next_change)) => next_change,
            Err(error) if !is_first && !is_last && self.lives_through(&error) => {
                self.retry = Some(last_retry.map_or(FIRST_RETRY, |last| last.saturating_mul(2)));
                self.retry
            }
            Err(error) => return Err(error),
        };
        let left = timeout.map(|timeout| timeout.saturating_sub(elapsed));
        let longest = self.watch.longest_sleep()?;
        Ok(Step::Sleep(soonest.into_iter().chain(left).fold(longest, Duration::min)))
    }

    fn lives_through(&self, error: &Error) -> bool {
        let Error::Store(error) = error else { return false };
        error.is_passing() && (self.is_repeatable || error.kind() != StoreErrorKind::MaybeSaved)
    }
}

impl<T> fmt::Debug for Wait<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Wait").field("timeout", &self.progress.timeout).finish_non_exhaustive()
    }
}
