//! The log of who said what to whom, and choosing from it.

use drift_guard_core::{self as core, Timestamp};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDateTime, PyDelta, PyString};

use crate::convert::{duration, number, seconds, texts, wrong_type};
use crate::repr::repr_with;
use crate::values::{Attachment, Message, attachments};

/// One message, as its mailbox remembers it. Times are as `time.time()` gives them.
#[pyclass(module = "drift_guard", frozen, eq)]
#[derive(PartialEq)]
pub(crate) struct Logged(pub core::Logged);

#[pymethods]
impl Logged {
    /// The mailbox's name.
    #[getter]
    fn agent(&self) -> &str {
        &self.0.agent
    }

    #[getter]
    fn seq(&self) -> u64 {
        self.0.seq.0
    }

    #[getter]
    fn sender(&self) -> &str {
        &self.0.sender
    }

    #[getter]
    fn kind(&self) -> &'static str {
        self.0.kind.as_str()
    }

    /// `None` if it was cancelled, or is no longer among the `log_bytes` that are kept.
    #[getter]
    fn text(&self) -> Option<&str> {
        self.0.text()
    }

    /// All that was sent, for as long as its `text` is kept.
    #[getter]
    fn message(&self) -> Option<Message> {
        self.0.message.as_ref().map(Message::from)
    }

    #[getter]
    fn attachments(&self) -> Vec<Attachment> {
        self.0.message.as_ref().map(attachments).unwrap_or_default()
    }

    #[getter]
    fn fate(&self) -> &'static str {
        self.0.fate.as_str()
    }

    /// When it was sent.
    #[getter]
    fn at(&self) -> Option<f64> {
        self.0.at.map(seconds)
    }

    /// When it was delivered.
    #[getter]
    fn read_at(&self) -> Option<f64> {
        self.0.read_at().map(seconds)
    }

    /// When its fate became final.
    #[getter]
    fn finished_at(&self) -> Option<f64> {
        self.0.finished_at.map(seconds)
    }

    #[getter]
    fn hops(&self) -> u32 {
        self.0.hops
    }

    #[getter]
    fn question(&self) -> bool {
        self.0.is_question
    }

    /// Whether its text was changed after it was sent.
    #[getter]
    fn edited(&self) -> bool {
        self.0.was_edited
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        let always = ["at", "agent", "seq", "sender", "kind", "text", "fate"];
        repr_with(this, &always, &["question", "edited", "attachments"])
    }
}

#[pyclass(module = "drift_guard._native", frozen)]
pub(crate) struct LogQuery(pub core::LogQuery);

/// Reads a `datetime` or seconds since 1970; or, as the time ago, a `timedelta` or text.
fn moment(name: &str, value: &Bound<'_, PyAny>) -> PyResult<Timestamp> {
    const WANTED: &str =
        "a datetime, seconds since 1970, or a time ago as a timedelta or text such as \"10m\"";
    if value.is_instance_of::<PyString>() || value.is_instance_of::<PyDelta>() {
        let ago = duration(name, value).map_err(|error| match value.extract::<String>() {
            Ok(text) => PyValueError::new_err(format!(
                "invalid {name}: {} (give {WANTED})",
                core::words::quote(&text)
            )),
            Err(_) => error,
        })?;
        let ago = u64::try_from(ago.as_millis()).unwrap_or(u64::MAX);
        return Ok(Timestamp::from_millis(Timestamp::now().as_millis().saturating_sub(ago)));
    }
    let seconds: f64 = match value.is_instance_of::<PyDateTime>() {
        true => value.call_method0("timestamp")?.extract()?,
        false => value.extract().map_err(|_| wrong_type(name, WANTED, value))?,
    };
    if seconds.is_nan() {
        return Err(PyValueError::new_err(format!("invalid {name}: {value} is not a time")));
    }
    // A message's time is cut to the millisecond. The margin is for one that was a float already.
    Ok(Timestamp::from_millis((seconds * 1000.0 + 0.001) as u64))
}

#[pymethods]
impl LogQuery {
    #[new]
    #[pyo3(signature = (*, sender=None, since=None, until=None, last=None))]
    fn new(
        sender: Option<&Bound<'_, PyAny>>,
        since: Option<&Bound<'_, PyAny>>,
        until: Option<&Bound<'_, PyAny>>,
        last: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let mut query = core::LogQuery::new();
        if let Some(sender) = sender {
            let names = texts("sender", sender)?;
            if names.is_empty() {
                return Err(PyValueError::new_err(
                    "invalid sender: there is none (None means all)",
                ));
            }
            query = names.into_iter().fold(query, core::LogQuery::sender);
        }
        let since = since.map(|it| moment("since", it)).transpose()?;
        let until = until.map(|it| moment("until", it)).transpose()?;
        if since.zip(until).is_some_and(|(since, until)| since > until) {
            return Err(PyValueError::new_err("the range is reversed: since is after until"));
        }
        query = since.into_iter().fold(query, core::LogQuery::since);
        query = until.into_iter().fold(query, core::LogQuery::until);
        if let Some(last) = last {
            query = query.last(number("last", last)?);
        }
        Ok(Self(query))
    }

    fn without_last(&self) -> Self {
        Self(self.0.clone().last(usize::MAX))
    }

    fn matches(&self, logged: &Logged) -> bool {
        self.0.matches(&logged.0)
    }
}
