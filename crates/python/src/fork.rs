//! Core's hooks for `os.register_at_fork`.

use drift_guard_core::fork;
use pyo3::prelude::*;

/// Waits until no thread is inside a store, and keeps them out.
#[pyfunction]
pub(crate) fn before_fork(py: Python<'_>) {
    py.detach(fork::before);
}

#[pyfunction]
pub(crate) fn after_fork_in_parent() {
    fork::after_in_parent();
}

#[pyfunction]
pub(crate) fn after_fork_in_child() {
    fork::after_in_child();
}
