//! Mail that is being handed back to an asyncio task, which may be cancelled before it gets it.

use drift_guard_core as core;
use pyo3::prelude::*;

use crate::loan::Loan;
use crate::values::{Message, messages};

#[pyclass(module = "drift_guard._native", frozen)]
pub(crate) struct HandBack(Loan<core::HandBack>);

impl HandBack {
    pub(crate) fn new(mailbox: &core::Mailbox, lent: Option<core::HandBack>) -> Self {
        Self(Loan::new(lent, mailbox.is_shared()))
    }
}

#[pymethods]
impl HandBack {
    /// Commits without I/O, and returns the mail. `Mailbox._flush` tells the store.
    fn commit_later(&self) -> Vec<Message> {
        messages(self.0.end().map(core::HandBack::commit_later).unwrap_or_default())
    }

    /// Makes the mail pending again.
    fn release(&self, py: Python<'_>) {
        self.0.give_back(py);
    }
}
