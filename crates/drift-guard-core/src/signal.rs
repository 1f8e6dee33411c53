//! Waking the threads and tasks that wait for a change.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::task::Waker;

use crate::store::Topics;
use crate::sync::{AtomicBool, Mutex, lock};

/// The waits that are asleep, the oldest first. One that is woken leaves, and arms itself again.
#[derive(Debug, Default)]
pub(crate) struct Sleepers(BTreeMap<u64, (Topics, Waker)>);

impl Sleepers {
    pub fn add(&mut self, id: u64, topics: Topics, waker: &Waker) {
        self.0.insert(id, (topics, waker.clone()));
    }

    pub fn remove(&mut self, id: u64) {
        self.0.remove(&id);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn take(&mut self, changed: Topics) -> impl Iterator<Item = Waker> {
        let woken = self.0.extract_if(.., move |_, (wanted, _)| wanted.overlaps(changed));
        woken.map(|(_, (_, waker))| waker)
    }
}

/// A waiter arms the signal, looks at the mailbox under its lock, and only then sleeps. That lock
/// orders the arming before any later change, so `raise` can get by on one relaxed load.
#[derive(Debug, Default)]
pub(crate) struct Signal {
    armed: AtomicBool,
    sleepers: Mutex<Sleepers>,
}

impl Signal {
    pub fn arm(&self, id: u64, topics: Topics, waker: &Waker) {
        let mut sleepers = lock(&self.sleepers);
        sleepers.add(id, topics, waker);
        self.armed.store(true, Ordering::Relaxed);
    }

    pub fn disarm(&self, id: u64) {
        lock(&self.sleepers).remove(id);
    }

    pub fn raise(&self, changed: Topics) {
        if !self.armed.load(Ordering::Relaxed) {
            return;
        }
        let mut sleepers = lock(&self.sleepers);
        let woken: Vec<Waker> = sleepers.take(changed).collect();
        self.armed.store(!sleepers.is_empty(), Ordering::Relaxed);
        drop(sleepers);
        woken.into_iter().for_each(Waker::wake);
    }
}
