//! Rust's errors as Python's exceptions.

use drift_guard_adapters::Outcome;
use drift_guard_core::{Error, Mailbox};
use pyo3::create_exception;
use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;

create_exception!(
    drift_guard,
    DriftGuardError,
    PyException,
    "The base of this package's exceptions. Bad input raises ValueError or TypeError instead."
);
create_exception!(
    drift_guard,
    Refused,
    DriftGuardError,
    "The policy turned a valid message away. `reason` says why in one word."
);
create_exception!(
    drift_guard,
    RegistryFull,
    DriftGuardError,
    "Every mailbox of the registry is in use or holds mail."
);
create_exception!(
    drift_guard,
    StoreError,
    DriftGuardError,
    "The store could not be read or written."
);

/// The exception for one of core's errors.
pub(crate) fn to_python(error: Error) -> PyErr {
    let text = error.to_string();
    match error {
        Error::Refused(refusal) => Python::attach(|py| {
            let error = Refused::new_err(text);
            let fields = serde_json::json!(refusal);
            error.value(py).setattr("reason", fields["reason"].as_str()).err().unwrap_or(error)
        }),
        Error::Invalid { .. } => PyValueError::new_err(text),
        Error::RegistryFull { .. } => RegistryFull::new_err(text),
        Error::Store(_) => StoreError::new_err(text),
        _ => DriftGuardError::new_err(text),
    }
}

/// The exception for one of the adapters' errors.
pub(crate) fn adapter_error(error: drift_guard_adapters::Error) -> PyErr {
    match error {
        drift_guard_adapters::Error::Mailbox(error) => to_python(error),
        bad_input => PyValueError::new_err(bad_input.to_string()),
    }
}

/// Warns that a boundary goes on without its mail.
#[pyfunction]
pub(crate) fn log_store_down(py: Python<'_>, mailbox: &str, error: &str) -> PyResult<()> {
    let logger = py.import("logging")?.call_method1("getLogger", ("drift_guard",))?;
    let text = "mail for %r waits until its store is back: %s";
    logger.call_method1("warning", (text, mailbox, error)).map(drop)
}

/// The adapters go on without mail when the store is down; Python's log has to say so.
pub(crate) fn log_outcome(py: Python<'_>, mailbox: &Mailbox, outcome: &Outcome) -> PyResult<()> {
    match outcome {
        Outcome::StoreDown(error) => log_store_down(py, mailbox.name(), &error.to_string()),
        _ => Ok(()),
    }
}

/// Warns that a store was upgraded. The write that did it stands, whatever a log handler raises.
pub(crate) fn log_upgrade(notice: &str) {
    Python::try_attach(|py| -> PyResult<()> {
        let logger = py.import("logging")?.call_method1("getLogger", ("drift_guard",))?;
        logger.call_method1("warning", (notice,)).map(drop)
    });
}
