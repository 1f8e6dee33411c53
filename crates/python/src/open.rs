//! From a store's location and policy keywords to a mailbox.

use std::path::PathBuf;

use drift_guard_core::{self as core, MailboxBuilder, Policy};
use drift_guard_store::LocationError;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::scalar_text;
use crate::errors::to_python;
use crate::mailbox::Mailbox;

fn bad_location(error: LocationError) -> PyErr {
    PyValueError::new_err(error.to_string())
}

pub(crate) fn builder(
    store: Option<PathBuf>,
    settings: &Bound<'_, PyDict>,
) -> PyResult<MailboxBuilder> {
    let mut builder = core::Mailbox::builder();
    if let Some(location) = store {
        builder = builder.store(drift_guard_store::open(location).map_err(bad_location)?);
    }
    // With no keyword, a shared mailbox keeps the policy that it has stored.
    if settings.is_empty() {
        return Ok(builder);
    }
    let mut policy = Policy::default();
    for (name, value) in settings {
        let name: &str = name.extract()?;
        policy.set(name, &scalar_text(name, &value)?).map_err(to_python)?;
    }
    Ok(builder.policy(policy))
}

#[pyfunction]
pub(crate) fn open_mailbox(
    name: Option<&str>,
    store: Option<PathBuf>,
    settings: &Bound<'_, PyDict>,
) -> PyResult<Mailbox> {
    builder(store, settings)?.open(name.unwrap_or("agent")).map(Mailbox::from).map_err(to_python)
}

/// The command line's store: `DRIFT_GUARD_STORE`, or a file in the user's state directory.
#[pyfunction]
pub(crate) fn default_store() -> PyResult<String> {
    drift_guard_store::default_location().map_err(bad_location)
}
