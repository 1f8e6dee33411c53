//! The blocking half of `drift_guard.Mailboxes`.

use std::path::PathBuf;

use drift_guard_core as core;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors::to_python;
use crate::gil::without_gil_if;
use crate::mailbox::Mailbox;
use crate::open::builder;
use crate::values::{Message, messages};

#[pyclass(module = "drift_guard._native", frozen)]
pub(crate) struct Registry {
    inner: core::Registry,
    #[pyo3(get)]
    is_shared: bool,
}

#[pymethods]
impl Registry {
    #[new]
    fn new(
        store: Option<PathBuf>,
        max_mailboxes: Option<usize>,
        settings: &Bound<'_, PyDict>,
    ) -> PyResult<Self> {
        let is_shared = store.is_some();
        let limit = max_mailboxes.unwrap_or(core::Registry::DEFAULT_MAX_MAILBOXES);
        let inner = core::Registry::with_builder(builder(store, settings)?, limit);
        Ok(Self { inner: inner.map_err(to_python)?, is_shared })
    }

    fn get(&self, name: &str) -> PyResult<Mailbox> {
        self.inner.get(name).map(Mailbox::from).map_err(to_python)
    }

    fn names(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        without_gil_if(py, self.is_shared, || self.inner.names()).map_err(to_python)
    }

    fn end(&self, py: Python<'_>, name: &str) -> PyResult<Vec<Message>> {
        without_gil_if(py, self.is_shared, || self.inner.end(name)).map(messages).map_err(to_python)
    }
}
