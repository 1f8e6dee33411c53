//! State of which a process has one for each store, such as a background thread's.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, Thread};

use crate::store::{Store, StoreResult};
use crate::{StoreError, fork};

/// A store's address. Whoever has an entry under it also keeps that address in use.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StoreId(usize);

impl StoreId {
    pub fn of(store: &Arc<dyn Store>) -> Self {
        Self(Arc::as_ptr(store).addr())
    }
}

/// The process that the entries belong to, and the entries.
pub(crate) struct PerStore<T>(Mutex<(u32, BTreeMap<StoreId, T>)>);

impl<T> PerStore<T> {
    pub const fn new() -> Self {
        Self(Mutex::new((0, BTreeMap::new())))
    }

    pub fn with<R>(&self, work: impl FnOnce(&mut BTreeMap<StoreId, T>) -> R) -> R {
        let _no_fork = fork::hold();
        let (owner, entries) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let process = std::process::id();
        if std::mem::replace(owner, process) != process {
            // A forked child has none of the threads, and what they held is its parent's.
            std::mem::forget(std::mem::take(entries));
        }
        work(entries)
    }
}

pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> StoreResult<Thread> {
    let spawned = thread::Builder::new().name(name.into()).spawn(work);
    spawned
        .map(|handle| handle.thread().clone())
        .map_err(|error| StoreError::new(format!("a thread cannot be started: {error}")))
}
