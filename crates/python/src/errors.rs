//! Rust's errors as Python's exceptions.

use drift_guard_core::Error;
use drift_guard_host::bindings;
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
    "The store could not be read or written. `kind` says why in one word."
);
create_exception!(
    drift_guard,
    Unanswered,
    DriftGuardError,
    "The wait for the answer to question `seq` ended without one. `reason` says why in one word."
);

/// The exception for one of core's errors.
pub(crate) fn to_python(error: Error) -> PyErr {
    advising(error, "send a long text as attachments=[Attachment(name, text)]")
}

/// The same for an edit, which cannot attach anything.
pub(crate) fn edit_error(error: Error) -> PyErr {
    advising(error, "shorten it, or cancel the message and send the text as an Attachment")
}

fn advising(error: Error, if_too_long: &str) -> PyErr {
    let mut text = error.to_string();
    match error {
        Error::Refused(refusal) => {
            if let Some(cause) = refusal.text_too_long() {
                text = format!("{cause} ({if_too_long})");
            }
            let fields = serde_json::json!(refusal);
            with_field(Refused::new_err(text), "reason", fields["reason"].as_str())
        }
        Error::Invalid { .. } => PyValueError::new_err(text),
        Error::RegistryFull { .. } => RegistryFull::new_err(text),
        Error::Store(error) => {
            let kind = bindings::store_error_word(error.kind());
            with_field(StoreError::new_err(text), "kind", Some(kind))
        }
        _ => DriftGuardError::new_err(text),
    }
}

fn with_field(error: PyErr, name: &str, value: Option<&str>) -> PyErr {
    Python::attach(|py| error.value(py).setattr(name, value).err().unwrap_or(error))
}

/// The exception for one of the adapters' errors.
pub(crate) fn adapter_error(error: drift_guard_adapters::Error) -> PyErr {
    match error {
        drift_guard_adapters::Error::Mailbox(error) => to_python(error),
        bad_input => PyValueError::new_err(bad_input.to_string()),
    }
}
