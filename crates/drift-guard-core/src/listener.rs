//! The one thread of a process that follows a store's feed, and wakes the waits that it concerns.
//!
//! It starts when a wait first has to sleep, and ends a few seconds after the last one.

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::per_store::{PerStore, StoreId, spawn};
use crate::signal::Sleepers;
use crate::store::{Feed, Store, StoreResult, Topics};

/// How long one read of the feed may block. It is the slow poll of the whole store.
const ROUND: Duration = Duration::from_secs(5);
const CHANGES_A_READ: usize = 1024;
const FIRST_RETRY: Duration = Duration::from_millis(20);
const LONGEST_RETRY: Duration = Duration::from_secs(1);
/// Stands for every mailbox, since none has this name.
pub(crate) const ANY_MAILBOX: &str = "";

static LISTENERS: PerStore<Listener> = PerStore::new();

#[derive(Default)]
struct Listener {
    sleepers: HashMap<Box<str>, Sleepers>,
    is_running: bool,
    was_used: bool,
}

pub(crate) fn arm(store: &Arc<dyn Store>, mailbox: &str, id: u64, topics: Topics, waker: &Waker) {
    LISTENERS.with(|all| {
        let listener = all.entry(StoreId::of(store)).or_default();
        listener.sleepers.entry(mailbox.into()).or_default().add(id, topics, waker);
        listener.was_used = true;
    });
}

pub(crate) fn disarm(store: &Arc<dyn Store>, mailbox: &str, id: u64) {
    LISTENERS.with(|all| {
        let Some(listener) = all.get_mut(&StoreId::of(store)) else { return };
        listener.change(mailbox, |sleepers| sleepers.remove(id));
        if !listener.is_running && listener.sleepers.is_empty() {
            all.remove(&StoreId::of(store));
        }
    });
}

/// Starts the thread if need be. Returns how many mailboxes are being waited on.
pub(crate) fn listen(store: &Arc<dyn Store>) -> StoreResult<usize> {
    LISTENERS.with(|all| {
        let listener = all.entry(StoreId::of(store)).or_default();
        if !listener.is_running {
            let store = store.clone();
            spawn("drift-guard feed", move || follow(&store))?;
            listener.is_running = true;
        }
        Ok(listener.sleepers.len())
    })
}

fn follow(store: &Arc<dyn Store>) {
    let (mut place, mut retry, mut round) = (None, None, Instant::now());
    loop {
        let read = store.feed(place, CHANGES_A_READ, ROUND);
        let woken = LISTENERS.with(|all| {
            let listener = all.entry(StoreId::of(store)).or_default();
            if round.elapsed() >= ROUND {
                round = Instant::now();
                if !std::mem::take(&mut listener.was_used) && listener.sleepers.is_empty() {
                    all.remove(&StoreId::of(store));
                    return None;
                }
            }
            Some(match &read {
                // A server that was away may have come back with other data.
                Ok(feed) if place.is_some() && retry.is_none() && !feed.missed => {
                    listener.take_concerned(feed)
                }
                // Each wait will meet the same error, and report it.
                Err(error) if retry.is_some() || error.is_passing() => Vec::new(),
                _ => listener.take_all(),
            })
        });
        let Some(woken) = woken else { return };
        let no_fork = crate::fork::hold();
        woken.into_iter().for_each(Waker::wake);
        drop(no_fork);
        match read {
            Ok(feed) => (place, retry) = (Some(feed.end), None),
            Err(error) => {
                if retry.is_none() {
                    tracing::warn!(target: "drift_guard", %error, "waits go on until the store is back");
                }
                let pause = retry.map_or(FIRST_RETRY, |last| LONGEST_RETRY.min(last * 2));
                std::thread::sleep(*retry.insert(pause));
            }
        }
    }
}

impl Listener {
    fn change(&mut self, mailbox: &str, change: impl FnOnce(&mut Sleepers)) {
        let Some(sleepers) = self.sleepers.get_mut(mailbox) else { return };
        change(sleepers);
        if sleepers.is_empty() {
            self.sleepers.remove(mailbox);
        }
    }

    fn take_concerned(&mut self, feed: &Feed) -> Vec<Waker> {
        let mut woken = Vec::new();
        for change in &feed.changes {
            for name in [&*change.mailbox, ANY_MAILBOX] {
                self.change(name, |sleepers| woken.extend(sleepers.take(change.news.topics)));
            }
        }
        woken
    }

    fn take_all(&mut self) -> Vec<Waker> {
        let mut woken = Vec::new();
        self.sleepers.drain().for_each(|(_, mut it)| woken.extend(it.take(Topics::ALL)));
        woken
    }
}
