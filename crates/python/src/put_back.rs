//! The adapters' put-back, for frameworks that forget an edit after one request.

use drift_guard_adapters::{self as adapters, json_text};
use drift_guard_core::TakeOptions;
use pyo3::prelude::*;

use crate::errors::adapter_error;
use crate::inject::Staged;
use crate::mailbox::Mailbox;

/// One conversation's record of blocks.
#[pyclass(module = "drift_guard._native", frozen)]
pub(crate) struct PutBack {
    mailbox: Mailbox,
    inner: adapters::PutBack,
}

#[pymethods]
impl PutBack {
    #[new]
    fn new(mailbox: &Mailbox, conversation: &str, format: &str) -> PyResult<Self> {
        let format = format.parse().map_err(adapter_error)?;
        let inner = adapters::PutBack::new(mailbox.inner.clone(), conversation).format(format);
        Ok(Self { mailbox: mailbox.inner.clone().into(), inner })
    }

    /// Puts earlier blocks back into a request, given as JSON, and places new mail.
    fn stage(&self, py: Python<'_>, request: &str) -> PyResult<Staged> {
        Staged::new(py, &self.mailbox, |_| {
            self.inner.stage(&mut json_text::parse(request)?, TakeOptions::new())
        })
    }

    fn forget(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.inner.forget()).map_err(adapter_error)
    }
}
