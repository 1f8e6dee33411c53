//! The blocking half of `drift_guard.Mailboxes`.

use std::path::PathBuf;

use drift_guard_core as core;
use drift_guard_host::bindings;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::claim::RunClaim;
use crate::convert::{self, duration};
use crate::errors::to_python;
use crate::events::{Events, position};
use crate::gil::without_gil_if;
use crate::log::{log_missed, warn};
use crate::logged::{LogQuery, Logged};
use crate::mailbox::Mailbox;
use crate::open::builder;
use crate::repr::repr;
use crate::values::{Message, Sent, messages};
use crate::wait::{Wait, block};

/// What `Mailboxes.prune` found, as the names of mailboxes.
#[pyclass(module = "drift_guard", frozen, get_all)]
pub(crate) struct Pruned {
    /// Those that were removed, or in a dry run would be.
    removed: Vec<String>,
    /// Those that could not be read, and were left.
    damaged: Vec<String>,
}

#[pymethods]
impl Pruned {
    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        repr(this, &["removed", "damaged"])
    }
}

#[pyclass(module = "drift_guard._native", frozen)]
pub(crate) struct Registry {
    inner: core::Registry,
    #[pyo3(get)]
    is_shared: bool,
}

impl Registry {
    /// Makes a call that does not wait, with the GIL released if it does I/O.
    fn call<T: Send>(
        &self,
        py: Python<'_>,
        call: impl FnOnce(&core::Registry) -> core::Result<T> + Send,
    ) -> PyResult<T> {
        without_gil_if(py, self.is_shared, || call(&self.inner)).map_err(to_python)
    }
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

    fn names(
        &self,
        py: Python<'_>,
        after: Option<&str>,
        limit: Option<usize>,
    ) -> PyResult<Vec<String>> {
        self.call(py, |registry| bindings::names(registry, after, limit))
    }

    fn end(&self, py: Python<'_>, name: &str) -> PyResult<Vec<Message>> {
        self.call(py, |registry| registry.end(name)).map(messages)
    }

    fn end_damaged(&self, py: Python<'_>, name: &str) -> PyResult<Vec<Message>> {
        let (mail, unreadable) = self.call(py, |registry| bindings::end_damaged(registry, name))?;
        if unreadable > 0 {
            warn(py, ("%r was removed with %d records that could not be read", name, unreadable))?;
        }
        Ok(messages(mail))
    }

    fn prune(&self, py: Python<'_>, idle: &Bound<'_, PyAny>, dry_run: bool) -> PyResult<Pruned> {
        let idle = duration("idle", idle)?;
        let pruned = self.call(py, |registry| registry.prune(idle, dry_run))?;
        Ok(Pruned { removed: pruned.removed, damaged: pruned.damaged })
    }

    /// Each recipient's `Sent`, or its exception.
    fn broadcast<'py>(
        &self,
        to: &Bound<'py, PyAny>,
        message: &Message,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (py, patterns) = (to.py(), convert::texts("to", to)?);
        let answers = PyDict::new(py);
        for (name, answer) in self.call(py, |registry| registry.broadcast(&patterns, &message.0))? {
            match answer.inspect_err(|error| log_missed(&name, error)) {
                Ok(posted) => answers.set_item(name, Sent::new(posted, message.0.sender()))?,
                Err(error) => answers.set_item(name, to_python(error).into_value(py))?,
            }
        }
        Ok(answers)
    }

    fn log(&self, py: Python<'_>, query: &LogQuery) -> PyResult<Vec<Logged>> {
        let log = self.call(py, |registry| registry.log(&query.0))?;
        for name in log.damaged {
            warn(py, ("the log leaves out %r, which is damaged", name))?;
        }
        Ok(log.messages.into_iter().map(Logged).collect())
    }

    fn logged(&self, py: Python<'_>, name: &str, seq: u64) -> PyResult<Option<Logged>> {
        let logged = self.call(py, |registry| registry.logged(name, core::Seq(seq)));
        Ok(logged?.map(Logged))
    }

    fn events(&self, py: Python<'_>, since: Option<&str>) -> PyResult<Events> {
        let since = position(since)?;
        self.call(py, |registry| registry.events(since)).map(Events::from)
    }

    fn next_claim(
        &self,
        py: Python<'_>,
        timeout: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Option<RunClaim>> {
        let wait = self.inner.start_next_claim(convert::timeout(timeout)?);
        Ok(block(py, wait)?.map(RunClaim::from))
    }

    fn start_next_claim(&self, timeout: Option<&Bound<'_, PyAny>>) -> PyResult<Wait> {
        let wait = self.inner.start_next_claim(convert::timeout(timeout)?);
        Ok(Wait::new(wait, |claim| claim.map(RunClaim::from)))
    }
}
