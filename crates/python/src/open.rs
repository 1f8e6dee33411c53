//! From a store's location and policy keywords to a mailbox.

use std::path::{Path, PathBuf};

use drift_guard_core::MailboxBuilder;
use drift_guard_host::{self as host, Settings};
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::scalar_text;
use crate::errors::to_python;
use crate::mailbox::Mailbox;

pub(crate) fn host_error(error: host::Error) -> PyErr {
    match error {
        host::Error::Invalid(text) => PyValueError::new_err(text),
        host::Error::Io(text) => PyOSError::new_err(text),
        host::Error::Mailbox(error) => to_python(error),
    }
}

pub(crate) fn builder(
    store: Option<PathBuf>,
    settings: &Bound<'_, PyDict>,
) -> PyResult<MailboxBuilder> {
    let settings = settings.iter().map(|(name, value)| {
        let name: String = name.extract()?;
        scalar_text(&name, &value).map(|value| (name, value))
    });
    let settings = settings.collect::<PyResult<Settings>>()?;
    host::builder(store.as_deref().map(Path::as_os_str), &settings).map_err(host_error)
}

#[pyfunction]
pub(crate) fn open_mailbox(
    name: Option<&str>,
    store: Option<PathBuf>,
    settings: &Bound<'_, PyDict>,
) -> PyResult<Mailbox> {
    builder(store, settings)?.open(name.unwrap_or("agent")).map(Mailbox::from).map_err(to_python)
}

/// A mailbox as the command line opens it, with its store and its policy file.
#[pyfunction]
pub(crate) fn open_configured(name: &str) -> PyResult<Mailbox> {
    let mailboxes = host::Mailboxes::find(None, None).map_err(host_error)?;
    mailboxes.open_any(name, &Settings::default()).map(Mailbox::from).map_err(host_error)
}

/// The command line's store: `DRIFT_GUARD_STORE`, or a file in the user's state directory.
#[pyfunction]
pub(crate) fn default_store() -> PyResult<String> {
    host::default_location().map_err(|error| host_error(error.into()))
}
