//! The one place where loom's primitives replace the standard ones.

#[cfg(drift_guard_loom)]
pub(crate) use loom::sync::{Condvar, Mutex, MutexGuard, atomic::AtomicBool};
#[cfg(not(drift_guard_loom))]
pub(crate) use std::sync::{Condvar, Mutex, MutexGuard, atomic::AtomicBool};

/// Ignores poisoning: the only foreign code that runs under a lock is a clock or a renderer, and
/// the rules leave the state whole when either panics.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
