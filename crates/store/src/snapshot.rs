//! What this process last knew of each mailbox. It is never trusted unchecked: a version is random,
//! so none comes back with other data after a restart, a flush or an erase.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use drift_guard_core::Timestamp;

use crate::ledger::View;
use crate::lock;

const MAX_MAILBOXES: usize = 256;
/// For so long the local clock can stand in for the server's, and a connection is likely alive.
const RECENT: Duration = Duration::from_secs(1);

/// The server's time, carried forward from its last answer.
#[derive(Clone, Copy)]
pub(crate) struct ServerClock {
    millis: u64,
    read_at: Instant,
    /// An `Instant` may stand still while the machine sleeps.
    read_at_wall: SystemTime,
}

impl ServerClock {
    pub fn at(millis: u64) -> Self {
        Self { millis, read_at: Instant::now(), read_at_wall: SystemTime::now() }
    }

    /// After a call that read `millis` as it began, and may have gone on for as long as it `took`.
    pub fn after_call(self, millis: u64, took: Duration) -> Self {
        Self::at(self.now().as_millis().clamp(millis, millis + took.as_millis() as u64))
    }

    pub fn now(self) -> Timestamp {
        Timestamp::from_millis(self.millis + self.read_at.elapsed().as_millis() as u64)
    }
}

pub(crate) struct Snapshot {
    pub version: Vec<u8>,
    pub view: View,
    pub clock: ServerClock,
}

impl Snapshot {
    pub fn is_recent(&self) -> bool {
        self.clock.read_at.elapsed() < RECENT
            && self.clock.read_at_wall.elapsed().is_ok_and(|elapsed| elapsed < RECENT)
    }
}

#[derive(Default)]
pub(crate) struct Cache(Mutex<HashMap<String, Snapshot>>);

impl Cache {
    pub fn take(&self, mailbox: &str) -> Option<Snapshot> {
        lock(&self.0).remove(mailbox)
    }

    pub fn put(&self, mailbox: &str, snapshot: Snapshot) {
        let mut snapshots = lock(&self.0);
        if snapshots.len() >= MAX_MAILBOXES {
            snapshots.retain(|_, snapshot| snapshot.is_recent());
        }
        if snapshots.len() < MAX_MAILBOXES {
            snapshots.insert(mailbox.to_owned(), snapshot);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_commit_does_not_set_the_clock_back_but_the_server_can() {
        let (clock, hour) = (ServerClock::at(9_000_000), Duration::from_secs(3600));
        let after = |millis| clock.after_call(millis, hour).millis;
        assert!(after(8_000_000) >= 9_000_000);
        assert_eq!((after(1000), after(90_000_000)), (3_601_000, 90_000_000));
    }
}
