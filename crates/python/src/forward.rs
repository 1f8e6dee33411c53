//! Passing a finished subagent's unread mail on to its parent.

use drift_guard_core as core;
use drift_guard_host::naming;
use pyo3::prelude::*;

use crate::errors::to_python;
use crate::mailbox::Mailbox;

/// Moves all mail from `subagent` to `parent`, and ends `subagent`. After an error the mail is still
/// in `subagent`, and a second call repeats none of it.
#[pyfunction]
pub(crate) fn forward(py: Python<'_>, subagent: &Mailbox, parent: &Mailbox) -> PyResult<()> {
    let (subagent, parent) = (&subagent.inner, &parent.inner);
    py.detach(|| naming::forward(subagent, parent, core::Mailbox::hand_back_to_remove))
        .map_err(to_python)
}
