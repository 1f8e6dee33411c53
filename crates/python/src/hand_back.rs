//! Mail that is being handed back to an asyncio task, which may be cancelled before it gets it.

use std::sync::{Mutex, PoisonError};

use drift_guard_core as core;
use pyo3::prelude::*;

use crate::values::{Message, messages};

#[pyclass(module = "drift_guard._native", frozen)]
pub(crate) struct HandBack(Mutex<Option<core::HandBack>>);

impl HandBack {
    pub(crate) fn new(loan: Option<core::HandBack>) -> Self {
        Self(Mutex::new(loan))
    }

    fn end_loan(&self) -> Option<core::HandBack> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

#[pymethods]
impl HandBack {
    /// Commits without I/O, and returns the mail. `Mailbox._flush` tells the store.
    fn commit_later(&self) -> Vec<Message> {
        messages(self.end_loan().map(core::HandBack::commit_later).unwrap_or_default())
    }

    /// Makes the mail pending again.
    fn release(&self, py: Python<'_>) {
        let loan = self.end_loan();
        py.detach(|| drop(loan));
    }
}
