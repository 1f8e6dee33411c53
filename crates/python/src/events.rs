//! The blocking half of `drift_guard.Events`.

use drift_guard_core::{self as core, Position};
use drift_guard_host::bindings;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert;
use crate::repr::repr_with;
use crate::wait::{Wait, block};

/// One change of a message's fate. It holds no text: `Mailbox.message` has that.
#[pyclass(module = "drift_guard", frozen, eq, get_all)]
#[derive(PartialEq)]
pub(crate) struct Event {
    /// Pass it as `since` to go on after this event.
    position: String,
    /// The mailbox's name.
    agent: String,
    seq: u64,
    fate: &'static str,
    sender: String,
    kind: &'static str,
    /// In seconds since 1970, as `time.time()` gives them.
    at: f64,
    /// Whether this is an edit of its text, after which it is still pending.
    edited: bool,
    /// Whether events before this one were dropped from the log before they were read.
    after_gap: bool,
}

impl From<core::Event> for Event {
    fn from(event: core::Event) -> Self {
        Self {
            position: event.position.to_string(),
            agent: event.agent.to_string(),
            seq: event.seq.0,
            fate: event.fate.as_str(),
            sender: event.sender.to_string(),
            kind: event.kind.as_str(),
            at: convert::seconds(event.at),
            edited: event.edited,
            after_gap: event.after_gap,
        }
    }
}

#[pymethods]
impl Event {
    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        let always = ["position", "agent", "seq", "fate", "sender", "kind", "at", "after_gap"];
        repr_with(this, &always, &["edited"])
    }
}

/// Reads the `since` of `events`.
pub(crate) fn position(since: Option<&str>) -> PyResult<Option<Position>> {
    bindings::position(since).map_err(|error| PyValueError::new_err(error.to_string()))
}

#[pyclass(module = "drift_guard._native", frozen)]
pub(crate) struct Events(core::Events);

impl From<core::Events> for Events {
    fn from(events: core::Events) -> Self {
        Self(events)
    }
}

#[pymethods]
impl Events {
    #[getter]
    fn position(&self) -> String {
        self.0.position().to_string()
    }

    /// The next of the events that have been fetched. It does no I/O.
    fn pop(&self) -> Option<Event> {
        self.0.pop().map(Event::from)
    }

    /// Waits until there is an event to `pop`. False if the time ran out.
    fn fill(&self, py: Python<'_>, timeout: Option<&Bound<'_, PyAny>>) -> PyResult<bool> {
        block(py, self.0.start_fill(convert::timeout(timeout)?))
    }

    fn start_fill(&self, timeout: Option<&Bound<'_, PyAny>>) -> PyResult<Wait> {
        Ok(Wait::new(self.0.start_fill(convert::timeout(timeout)?), |filled| filled))
    }
}
