//! The feed and the due labels of a registry whose mailboxes are in memory.
//!
//! It is off until someone subscribes or asks for a claim, since all mailboxes share its lock.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::Timestamp;
use crate::signal::Signal;
use crate::store::labels::{DUE, timed};
use crate::store::{Change, FEED_LENGTH, Feed, Labelled, News, Place, random};
use crate::sync::{Mutex, lock};

#[derive(Debug)]
pub(crate) struct Board {
    is_on: AtomicBool,
    /// Tells its places from another board's.
    id: u64,
    lists: Mutex<Lists>,
    signal: Signal,
}

#[derive(Debug, Default)]
struct Lists {
    feed: VecDeque<Change>,
    posted: u64,
    due: BTreeSet<Labelled>,
}

impl Board {
    pub fn new() -> Self {
        Self {
            is_on: false.into(),
            id: random(),
            lists: Mutex::default(),
            signal: Signal::default(),
        }
    }

    pub fn is_on(&self) -> bool {
        self.is_on.load(Ordering::SeqCst)
    }

    pub fn turn_on(&self) {
        self.is_on.store(true, Ordering::SeqCst);
    }

    /// Call it under the mailbox's lock, so that its changes keep their order.
    pub fn post(&self, mailbox: &str, news: &News, [old_due, due]: [Option<Timestamp>; 2]) {
        let labelled = |at| Labelled { label: timed(DUE, at), mailbox: mailbox.to_owned() };
        let lists = &mut *lock(&self.lists);
        if old_due != due {
            old_due.inspect(|&at| _ = lists.due.remove(&labelled(at)));
            lists.due.extend(due.map(labelled));
        }
        if !news.events.is_empty() {
            lists.posted += 1;
            if lists.feed.len() == FEED_LENGTH {
                lists.feed.pop_front();
            }
            let (place, mailbox) = (Place(self.id, lists.posted), mailbox.to_owned());
            lists.feed.push_back(Change { place, mailbox, news: news.clone() });
        }
    }

    /// As [`Store::feed`](crate::store::Store::feed), with no wait.
    pub fn feed(&self, after: Option<Place>, limit: usize) -> Feed {
        let lists = lock(&self.lists);
        let dropped = lists.posted - lists.feed.len() as u64;
        let (after, missed) = match after {
            None => (lists.posted, false),
            Some(Place(id, at)) if id == self.id && (dropped..=lists.posted).contains(&at) => {
                (at, false)
            }
            Some(place) => (dropped, place != Place::START),
        };
        let newer = lists.feed.range((after - dropped) as usize..);
        let changes: Vec<Change> = newer.take(limit).cloned().collect();
        Feed { end: Place(self.id, after + changes.len() as u64), changes, missed }
    }

    pub fn due(&self, after: Option<&Labelled>, limit: usize) -> Vec<Labelled> {
        let range = (after.map_or(Unbounded, Excluded), Unbounded);
        lock(&self.lists).due.range::<Labelled, _>(range).take(limit).cloned().collect()
    }
}

impl AsRef<Signal> for Board {
    fn as_ref(&self) -> &Signal {
        &self.signal
    }
}
