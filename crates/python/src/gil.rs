//! When to give up the GIL.

use pyo3::prelude::*;

/// Giving up the GIL costs as much as a call in memory, and getting it back can take milliseconds.
pub(crate) fn without_gil_if<T: Send>(
    py: Python<'_>,
    does_io: bool,
    call: impl FnOnce() -> T + Send,
) -> T {
    if does_io { py.detach(call) } else { call() }
}
