//! Lets a process fork while other threads use a store.
//!
//! **Outside the public contract.** A child has only the thread that forked, so a lock that another
//! thread held stays held for ever. [`before`] waits until no thread is in a store's call.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;
use std::time::{Duration, Instant};

// Atomics and short sleeps, since a lock or a condition variable would itself be inherited.
static CALLS: AtomicUsize = AtomicUsize::new(0);
static FORKS: AtomicUsize = AtomicUsize::new(0);
const PAUSE: Duration = Duration::from_micros(200);
/// Longer than a store's default timeout.
const LONGEST_CALL: Duration = Duration::from_secs(15);
/// A thread that is kept out may hold what the fork needs, such as Python's interpreter lock.
const LONGEST_FORK: Duration = Duration::from_secs(2);

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    static IS_FORKING: Cell<bool> = const { Cell::new(false) };
}

/// Keeps a fork waiting until it is dropped.
#[derive(Debug)]
#[must_use]
pub struct Hold(PhantomData<*const ()>);

/// Waits for any fork that is under way, and then holds off the next. A thread may hold several.
pub fn hold() -> Hold {
    if DEPTH.replace(DEPTH.get() + 1) == 0 {
        let mut stalled = Duration::ZERO;
        loop {
            CALLS.fetch_add(1, SeqCst);
            if FORKS.load(SeqCst) == 0 || IS_FORKING.get() || stalled >= LONGEST_FORK {
                break;
            }
            let is_only_the_fork_left = CALLS.fetch_sub(1, SeqCst) == 1;
            sleep(PAUSE);
            stalled += PAUSE * u32::from(is_only_the_fork_left);
        }
    }
    Hold(PhantomData)
}

impl Drop for Hold {
    fn drop(&mut self) {
        if DEPTH.replace(DEPTH.get() - 1) == 1 {
            CALLS.fetch_sub(1, SeqCst);
        }
    }
}

fn own_calls() -> usize {
    usize::from(DEPTH.get() > 0)
}

/// Call it just before `fork`.
pub fn before() {
    IS_FORKING.set(true);
    FORKS.fetch_add(1, SeqCst);
    let start = Instant::now();
    while CALLS.load(SeqCst) > own_calls() && start.elapsed() < LONGEST_CALL {
        sleep(PAUSE);
    }
}

/// Call it in the parent, just after `fork`.
pub fn after_in_parent() {
    IS_FORKING.set(false);
    FORKS.update(SeqCst, SeqCst, |forks| forks.saturating_sub(1));
}

/// Call it in the child, just after `fork`.
pub fn after_in_child() {
    IS_FORKING.set(false);
    CALLS.store(own_calls(), SeqCst);
    FORKS.store(0, SeqCst);
}
