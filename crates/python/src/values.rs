//! The read-only values that calls return.

use drift_guard_core as core;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::convert::plain;

/// `Type(field=value, ...)`
pub(crate) fn repr(value: &Bound<'_, PyAny>, fields: &[&str]) -> PyResult<String> {
    let shown = fields.iter().map(|name| Ok(format!("{name}={}", value.getattr(*name)?.repr()?)));
    Ok(format!("{}({})", value.get_type().name()?, shown.collect::<PyResult<Vec<_>>>()?.join(", ")))
}

/// The answer to a send that was not refused.
#[pyclass(module = "drift_guard", frozen, eq, hash, get_all)]
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Sent {
    /// The message's number in its mailbox, for `Mailbox.fate`.
    seq: u64,
    /// Whether the mailbox already has or had this message.
    duplicate: bool,
}

impl From<core::Posted> for Sent {
    fn from(core::Posted { sent, .. }: core::Posted) -> Self {
        Self { seq: sent.seq().0, duplicate: matches!(sent, core::Sent::Duplicate(_)) }
    }
}

#[pymethods]
impl Sent {
    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        repr(this, &["seq", "duplicate"])
    }
}

/// One piece of mail, with the fields that `Mailbox.send` takes.
#[pyclass(module = "drift_guard", frozen, eq, get_all)]
#[derive(Clone, PartialEq)]
pub(crate) struct Message {
    text: String,
    sender: String,
    kind: &'static str,
    id: Option<String>,
    key: Option<String>,
    urgent: bool,
    /// In seconds.
    ttl: Option<f64>,
}

impl From<&core::Message> for Message {
    fn from(message: &core::Message) -> Self {
        Self {
            text: message.text().to_owned(),
            sender: message.sender().to_owned(),
            kind: message.kind().as_str(),
            id: message.id().map(str::to_owned),
            key: message.key().map(str::to_owned),
            urgent: message.is_urgent(),
            ttl: message.ttl().map(|ttl| ttl.as_secs_f64()),
        }
    }
}

pub(crate) fn messages(messages: Vec<core::Message>) -> Vec<Message> {
    messages.iter().map(Message::from).collect()
}

#[pymethods]
impl Message {
    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        repr(this, &["text", "sender", "kind", "id", "key", "urgent", "ttl"])
    }
}

/// A message that the model's provider would not accept.
#[pyclass(module = "drift_guard", frozen, get_all)]
pub(crate) struct Undeliverable {
    seq: u64,
    message: Message,
    /// What the provider said.
    reason: String,
}

impl From<&core::Undeliverable> for Undeliverable {
    fn from(it: &core::Undeliverable) -> Self {
        Self { seq: it.seq.0, message: Message::from(&it.message), reason: it.reason.clone() }
    }
}

#[pymethods]
impl Undeliverable {
    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        repr(this, &["seq", "message", "reason"])
    }
}

/// The rendered mail for one site.
#[pyclass(module = "drift_guard", frozen)]
#[derive(Clone)]
pub(crate) struct Block {
    pub inner: core::Block,
    /// Whether it holds mail from the user, which a runtime's input guards should see.
    #[pyo3(get)]
    from_user: bool,
}

impl Block {
    pub(crate) fn new(inner: core::Block, from_user: bool) -> Self {
        Self { inner, from_user }
    }
}

#[pymethods]
impl Block {
    /// Where in the next request it belongs.
    #[getter]
    fn site(&self) -> &'static str {
        self.inner.site.as_str()
    }

    /// What the model reads.
    #[getter]
    fn text(&self) -> &str {
        &self.inner.text
    }

    /// Returns `text` with this block after it.
    #[pyo3(signature = (text, /))]
    fn append_to<'py>(&self, text: Bound<'py, PyString>) -> PyResult<Bound<'py, PyAny>> {
        // Joined by Python, whose strings may hold what UTF-8 cannot.
        let mut appendix = String::new();
        self.inner.append_to(&mut appendix);
        text.add(appendix)
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        repr(this, &["site", "text"])
    }
}

/// A mailbox at one moment. `queued` is the sum of `pending`, `in_flight`, `delivered`,
/// `superseded`, `evicted`, `expired`, `returned` and `undeliverable`.
#[pyclass(module = "drift_guard", frozen)]
pub(crate) struct Status(pub core::Status);

macro_rules! status_methods {
    ($($name:ident: $type:ty = $($path:ident).+,)+) => {
        #[pymethods]
        impl Status {
            $(
                #[getter]
                fn $name(&self) -> $type {
                    self.0.$($path).+
                }
            )+

            /// The settings in force, as `Mailbox` takes them.
            #[getter]
            fn policy<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
                plain(py, &self.0.policy)
            }

            fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
                repr(this, &[$(stringify!($name)),+])
            }
        }
    };
}

status_methods! {
    pending: usize = pending,
    in_flight: usize = in_flight,
    bytes: usize = bytes,
    queued: u64 = counters.queued,
    duplicates: u64 = counters.duplicates,
    refused: u64 = counters.refused,
    delivered: u64 = counters.delivered,
    superseded: u64 = counters.superseded,
    evicted: u64 = counters.evicted,
    expired: u64 = counters.expired,
    returned: u64 = counters.returned,
    undeliverable: u64 = counters.undeliverable,
    wakes: u64 = counters.wakes,
    closed: bool = closed,
}
