//! Waking the threads and tasks that wait for a change.

use std::sync::atomic::Ordering;
use std::task::Waker;

use foldhash::HashMap;

use crate::store::Topics;
use crate::sync::{AtomicBool, Mutex, lock};

/// The waits that are asleep, by their ids. One that is woken leaves, and arms itself again.
#[derive(Debug, Default)]
pub(crate) struct Sleepers(HashMap<u64, (Topics, Waker)>);

impl Sleepers {
    pub fn add(&mut self, id: u64, topics: Topics, waker: &Waker) {
        self.0.insert(id, (topics, waker.clone()));
    }

    pub fn remove(&mut self, id: u64) {
        self.0.remove(&id);
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn take(&mut self, changed: Topics) -> impl Iterator<Item = Waker> {
        let woken = self.0.extract_if(move |_, (wanted, _)| wanted.overlaps(changed));
        woken.map(|(_, (_, waker))| waker)
    }
}

/// A waiter arms the signal, looks at the mailbox under its lock, and only then sleeps. That lock
/// orders the arming before any later change, so `raise` can get by on one relaxed load.
#[derive(Debug, Default)]
pub(crate) struct Signal {
    armed: AtomicBool,
    /// Made for the first wait, so that a mailbox that nobody waits on stays small.
    sleepers: Mutex<Option<Box<Sleepers>>>,
}

impl Signal {
    pub fn arm(&self, id: u64, topics: Topics, waker: &Waker) {
        let mut sleepers = lock(&self.sleepers);
        sleepers.get_or_insert_default().add(id, topics, waker);
        self.armed.store(true, Ordering::Relaxed);
    }

    pub fn disarm(&self, id: u64) {
        lock(&self.sleepers).iter_mut().for_each(|sleepers| sleepers.remove(id));
    }

    pub fn raise(&self, changed: Topics) {
        if !self.armed.load(Ordering::Relaxed) {
            return;
        }
        let mut sleepers = lock(&self.sleepers);
        let woken: Vec<Waker> = sleepers.iter_mut().flat_map(|it| it.take(changed)).collect();
        sleepers.take_if(|sleepers| sleepers.len() == 0);
        self.armed.store(sleepers.is_some(), Ordering::Relaxed);
        drop(sleepers);
        woken.into_iter().for_each(Waker::wake);
    }
}
