//! Rust's errors, described for `ts/core/errors.ts`, which makes JavaScript's of them.

use std::any::Any;
use std::fmt::Display;

use drift_guard_adapters as adapters;
use drift_guard_core::Error;
use drift_guard_host::{self as host, bindings};
use serde_json::{Value, json};

pub(crate) type Result<T> = std::result::Result<T, Fault>;

/// The class of an error, its message and its fields.
pub(crate) struct Fault(Value);

impl Fault {
    pub(crate) fn new(class: &str, message: impl Display, fields: Value) -> Self {
        Self(json!({"class": class, "message": message.to_string(), "fields": fields}))
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new("RangeError", message, Value::Null)
    }

    pub(crate) fn other(message: impl Display) -> Self {
        Self::new("DriftGuardError", message, Value::Null)
    }

    pub(crate) fn of_panic(panic: &(dyn Any + Send)) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref().copied()).unwrap_or("a panic");
        Self::other(format!("a bug in drift-guard stopped this call: {text}"))
    }

    /// With what to do about a text that is too long.
    pub(crate) fn advising(error: Error, if_too_long: &str) -> Self {
        match &error {
            Error::Refused(refusal) => {
                let advice = refusal.text_too_long().map(|it| format!("{it} ({if_too_long})"));
                let fields = json!({"reason": json!(refusal)["reason"]});
                Self::new("Refused", advice.unwrap_or_else(|| error.to_string()), fields)
            }
            Error::Invalid { .. } => Self::invalid(error),
            Error::RegistryFull { .. } => Self::new("RegistryFull", error, Value::Null),
            Error::Store(cause) => {
                let fields = json!({"kind": bindings::store_error_word(cause.kind())});
                Self::new("StoreError", error, fields)
            }
            _ => Self::other(error),
        }
    }

    pub(crate) fn to_json(&self) -> String {
        self.0.to_string()
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::advising(error, "send a long text as attachments: [{ name, content }]")
    }
}

impl From<adapters::Error> for Fault {
    fn from(error: adapters::Error) -> Self {
        match error {
            adapters::Error::Mailbox(error) => error.into(),
            bad_input => Self::invalid(bad_input),
        }
    }
}

impl From<host::Error> for Fault {
    fn from(error: host::Error) -> Self {
        match error {
            host::Error::Invalid(text) => Self::invalid(text),
            host::Error::Io(text) => Self::other(text),
            host::Error::Mailbox(error) => error.into(),
        }
    }
}

impl From<Fault> for napi::Error {
    fn from(fault: Fault) -> Self {
        Self::from_reason(fault.to_json())
    }
}

/// For a call that throws at once.
pub(crate) fn thrown(error: impl Into<Fault>) -> napi::Error {
    error.into().into()
}
