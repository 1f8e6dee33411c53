//! The threads that make the calls, and the order of those calls.
//!
//! Each mailbox has a lane, whose jobs run one at a time in the order in which they were added. The
//! lanes of one store share a few threads, which are not libuv's and end when they are idle. So a
//! store that hangs holds up no other store, and nothing else in the process.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::Duration;

const MOST_THREADS: usize = 8;
const IDLE: Duration = Duration::from_secs(2);

type Job = Box<dyn FnOnce() + Send>;

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone)]
pub(crate) struct Lane {
    pool: Arc<Pool>,
    key: Key,
}

/// In memory, a number tells mailboxes of one name apart. A registry's own lane has no name.
type Key = (u64, Arc<str>);

#[derive(Default)]
struct Pool {
    state: Mutex<State>,
    has_work: Condvar,
}

#[derive(Default)]
struct State {
    /// The lanes with a job that waits or runs.
    busy: HashMap<Key, VecDeque<Job>>,
    /// Those of them that no thread has.
    ready: VecDeque<Key>,
    threads: usize,
    running: usize,
}

impl Lane {
    /// The lane of a store as a whole, or of a new place in memory.
    pub(crate) fn of(store: Option<&str>) -> Self {
        static POOLS: Mutex<BTreeMap<Option<String>, Weak<Pool>>> = Mutex::new(BTreeMap::new());
        static PLACES: AtomicU64 = AtomicU64::new(0);

        let (mut pools, location) = (lock(&POOLS), store.map(str::to_owned));
        let pool = pools.get(&location).and_then(Weak::upgrade).unwrap_or_else(|| {
            let pool = Arc::default();
            pools.retain(|_, pool| pool.strong_count() > 0);
            pools.insert(location, Arc::downgrade(&pool));
            pool
        });
        let place = if store.is_some() { 0 } else { PLACES.fetch_add(1, Ordering::Relaxed) };
        Self { pool, key: (place, "".into()) }
    }

    /// The lane of one mailbox in the same place.
    pub(crate) fn named(&self, name: &str) -> Self {
        Self { pool: self.pool.clone(), key: (self.key.0, name.into()) }
    }

    pub(crate) fn push(&self, job: Job) {
        let mut state = lock(&self.pool.state);
        if let Some(jobs) = state.busy.get_mut(&self.key) {
            return jobs.push_back(job);
        }
        state.busy.insert(self.key.clone(), VecDeque::from([job]));
        state.ready.push_back(self.key.clone());
        if state.threads >= MOST_THREADS.min(state.running + state.ready.len()) {
            return self.pool.has_work.notify_one();
        }
        state.threads += 1;
        drop(state);
        let pool = self.pool.clone();
        let thread = thread::Builder::new().name("drift-guard".into());
        if thread.spawn(move || pool.serve(IDLE)).is_err() {
            // The system has no thread to give. To block is better than to lose the job.
            self.pool.serve(Duration::ZERO);
        }
    }

    /// Adds a job once every earlier job in the same place has run, whichever mailbox it was for.
    pub(crate) fn push_after_all(&self, job: Job) {
        let last = Arc::new(PushOnDrop(self.clone(), Mutex::new(Some(job))));
        let mut state = lock(&self.pool.state);
        for (_, jobs) in state.busy.iter_mut().filter(|(key, _)| key.0 == self.key.0) {
            let share = last.clone();
            jobs.push_back(Box::new(move || drop(share)));
        }
        drop(state);
    }
}

struct PushOnDrop(Lane, Mutex<Option<Job>>);

impl Drop for PushOnDrop {
    fn drop(&mut self) {
        lock(&self.1).take().into_iter().for_each(|job| self.0.push(job));
    }
}

impl Pool {
    fn serve(&self, idle: Duration) {
        let mut state = lock(&self.state);
        loop {
            let waited = self.has_work.wait_timeout_while(state, idle, |it| it.ready.is_empty());
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
            let Some(key) = state.ready.pop_front() else { break };
            let job = state.busy.get_mut(&key).and_then(VecDeque::pop_front);
            state.running += 1;
            drop(state);
            // A call turns its own panic into an error. This is for a drop.
            let _ = job.map(|job| catch_unwind(AssertUnwindSafe(job)));
            state = lock(&self.state);
            state.running -= 1;
            if state.busy.get(&key).is_some_and(|jobs| !jobs.is_empty()) {
                state.ready.push_back(key);
            } else {
                state.busy.remove(&key);
            }
        }
        state.threads -= 1;
    }
}

/// A value that JavaScript owns, and that is dropped in its lane: the garbage collector must not
/// wait while mail is given back or a store is closed.
pub(crate) struct InLane<T: Send + 'static> {
    value: Option<T>,
    pub lane: Lane,
}

impl<T: Send> InLane<T> {
    pub(crate) fn new(value: T, lane: Lane) -> Self {
        Self { value: Some(value), lane }
    }
}

impl<T: Send> Deref for InLane<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("only the drop takes it")
    }
}

impl<T: Send> Drop for InLane<T> {
    fn drop(&mut self) {
        let value = self.value.take();
        self.lane.push(Box::new(move || drop(value)));
    }
}
