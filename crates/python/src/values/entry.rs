//! A message with its number and time.

use drift_guard_core as core;
use pyo3::prelude::*;
use pyo3::types::PyType;
use serde::{Deserialize, Serialize};

use super::attachment::{Attachment, attachments};
use super::message::Message;
use super::pickle::{from_json, reduce};
use crate::convert::seconds;
use crate::repr::repr_with;

/// A message as it was sent, with the number and the time that its mailbox gave it.
#[pyclass(module = "drift_guard", frozen, eq)]
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    #[pyo3(get)]
    seq: u64,
    /// When it was sent, as `time.time()` gives it.
    #[pyo3(get)]
    at: Option<f64>,
    /// One more than the highest count among the mail that its sender had read.
    #[pyo3(get)]
    hops: u32,
    message: core::Message,
}

impl From<&core::Entry> for Entry {
    fn from(entry: &core::Entry) -> Self {
        let Message(message) = Message::from(&entry.message);
        Self { seq: entry.seq.0, at: entry.sent_at.map(seconds), hops: entry.hops, message }
    }
}

#[pymethods]
impl Entry {
    /// All that was sent.
    #[getter]
    fn message(&self) -> Message {
        Message::from(&self.message)
    }

    #[getter]
    fn sender(&self) -> &str {
        self.message.sender()
    }

    #[getter]
    fn kind(&self) -> &'static str {
        self.message.kind().as_str()
    }

    #[getter]
    fn text(&self) -> &str {
        self.message.text()
    }

    #[getter]
    fn attachments(&self) -> Vec<Attachment> {
        attachments(&self.message)
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<(Bound<'py, PyAny>, (String,))> {
        reduce(this, this.get())
    }

    #[classmethod]
    fn _unpickle(_class: &Bound<'_, PyType>, json: &str) -> PyResult<Self> {
        from_json(json)
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        repr_with(this, &["seq", "at", "sender", "kind", "text"], &["attachments"])
    }
}
