//! Time as the rules see it: a number that is handed in.

use std::fmt::Debug;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// Milliseconds since the Unix epoch. Wall time, because processes have to agree on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Timestamp(NonZeroU64);

impl Timestamp {
    /// The system's time.
    pub fn now() -> Self {
        let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self::from_millis(u64::try_from(elapsed.as_millis()).unwrap_or(u64::MAX))
    }

    /// Clamps to `1..=i64::MAX`, which every store can hold.
    pub fn from_millis(millis: u64) -> Self {
        Self(NonZeroU64::new(millis.min(i64::MAX as u64)).unwrap_or(NonZeroU64::MIN))
    }

    /// Milliseconds since the Unix epoch.
    pub fn as_millis(self) -> u64 {
        self.0.get()
    }

    /// The time from `earlier` to this one; zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.as_millis().saturating_sub(earlier.as_millis()))
    }

    /// Rounds up, so that a deadline is never the moment at which it was set.
    #[doc(hidden)]
    pub fn plus(self, duration: Duration) -> Self {
        let millis = u64::try_from(duration.as_nanos().div_ceil(1_000_000)).unwrap_or(u64::MAX);
        Self::from_millis(self.as_millis().saturating_add(millis))
    }
}

/// The source of time for leases and times to live. Timeouts of waits always use real time.
pub trait Clock: Debug + Send + Sync {
    /// The current time.
    fn now(&self) -> Timestamp;
}

/// A clock that moves only when told to, for tests and simulations.
#[derive(Debug, Default)]
pub struct ManualClock(AtomicU64);

impl ManualClock {
    /// Moves the clock forward.
    pub fn advance(&self, by: Duration) {
        let millis = u64::try_from(by.as_millis()).unwrap_or(u64::MAX);
        self.0.update(Ordering::SeqCst, Ordering::SeqCst, |now| now.saturating_add(millis));
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        Timestamp::from_millis(self.0.load(Ordering::SeqCst).saturating_add(1))
    }
}
