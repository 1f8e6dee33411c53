//! A message, and how a call's keywords make one.

use drift_guard_core::{self as core, Kind};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyType};

use super::attachment::{Attachment, attachments, read_all};
use super::pickle::{from_json, reduce};
use crate::convert::{duration, scalar_text, wrong_type};
use crate::errors::to_python;
use crate::repr::{repr, repr_with};

/// The keywords of a send.
pub(crate) struct Fields<'a, 'py> {
    pub sender: Option<&'a str>,
    pub kind: Option<&'a str>,
    pub id: Option<&'a Bound<'py, PyAny>>,
    pub key: Option<&'a Bound<'py, PyAny>>,
    pub urgent: bool,
    pub ttl: Option<&'a Bound<'py, PyAny>>,
    pub question: bool,
    pub attachments: Option<&'a Bound<'py, PyAny>>,
}

impl Fields<'_, '_> {
    /// `text` is a string, or a whole `Message`.
    #[inline]
    pub(crate) fn message(self, text: &Bound<'_, PyAny>) -> PyResult<core::Message> {
        if let Ok(whole) = text.cast::<Message>() {
            return self.check_none_given().map(|()| whole.get().0.clone());
        }
        let text = text.cast::<PyString>().map_err(|_| wrong_type("text", "a string", text))?;
        let kind = self.kind.map_or(Ok(Kind::Peer), str::parse).map_err(to_python)?;
        let sender = self.sender.unwrap_or(kind.as_str());
        let mut message = core::Message::new(sender, text.to_str()?)
            .with_kind(kind)
            .with_urgent(self.urgent)
            .with_question(self.question);
        if let Some(id) = self.id {
            message = message.with_id(scalar_text("id", id)?);
        }
        if let Some(key) = self.key {
            message = message.with_key(scalar_text("key", key)?);
        }
        if let Some(ttl) = self.ttl {
            message = message.with_ttl(duration("ttl", ttl)?);
        }
        if let Some(given) = self.attachments {
            message = read_all(given)?.into_iter().fold(message, core::Message::with_attachment);
        }
        Ok(message)
    }

    fn check_none_given(&self) -> PyResult<()> {
        let objects = self.id.or(self.key).or(self.ttl).or(self.attachments);
        if objects.is_some() || self.sender.or(self.kind).is_some() || self.urgent || self.question
        {
            return Err(PyTypeError::new_err("a Message is sent as it is, with no other keyword"));
        }
        Ok(())
    }
}

/// One piece of mail, with the fields that `Mailbox.send` takes. `send` also takes it whole.
#[pyclass(module = "drift_guard", frozen, eq)]
#[derive(Clone, PartialEq)]
pub(crate) struct Message(pub core::Message);

impl From<core::Message> for Message {
    fn from(mut message: core::Message) -> Self {
        // Where it lies is no part of what was sent.
        message.set_address(None);
        Self(message)
    }
}

impl From<&core::Message> for Message {
    fn from(message: &core::Message) -> Self {
        message.clone().into()
    }
}

pub(crate) fn messages(messages: Vec<core::Message>) -> Vec<Message> {
    messages.into_iter().map(Message::from).collect()
}

#[pymethods]
impl Message {
    #[new]
    #[pyo3(signature = (
        text, *, sender=None, kind=None, id=None, key=None, urgent=false, ttl=None, question=false,
        attachments=None
    ))]
    #[allow(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new<'py>(
        text: &Bound<'py, PyAny>,
        sender: Option<&str>,
        kind: Option<&str>,
        id: Option<&Bound<'py, PyAny>>,
        key: Option<&Bound<'py, PyAny>>,
        urgent: bool,
        ttl: Option<&Bound<'py, PyAny>>,
        question: bool,
        attachments: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Self> {
        Fields { sender, kind, id, key, urgent, ttl, question, attachments }.message(text).map(Self)
    }

    #[getter]
    fn text(&self) -> &str {
        self.0.text()
    }

    #[getter]
    fn sender(&self) -> &str {
        self.0.sender()
    }

    #[getter]
    fn kind(&self) -> &'static str {
        self.0.kind().as_str()
    }

    #[getter]
    fn id(&self) -> Option<&str> {
        self.0.id()
    }

    #[getter]
    fn key(&self) -> Option<&str> {
        self.0.key()
    }

    #[getter]
    fn urgent(&self) -> bool {
        self.0.is_urgent()
    }

    /// In seconds.
    #[getter]
    fn ttl(&self) -> Option<f64> {
        self.0.ttl().map(|ttl| ttl.as_secs_f64())
    }

    /// Whether its sender wants an answer.
    #[getter]
    fn question(&self) -> bool {
        self.0.is_question()
    }

    /// The message that this one answers.
    #[getter]
    fn answers(&self) -> Option<InReplyTo> {
        let core::InReplyTo { agent, seq, text, .. } = self.0.answers()?.clone();
        Some(InReplyTo { agent, seq: seq.0, text })
    }

    #[getter]
    fn attachments(&self) -> Vec<Attachment> {
        attachments(&self.0)
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<(Bound<'py, PyAny>, (String,))> {
        reduce(this, &this.get().0)
    }

    #[classmethod]
    fn _unpickle(_class: &Bound<'_, PyType>, json: &str) -> PyResult<Self> {
        from_json(json).map(Self)
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        let always = ["text", "sender", "kind", "id", "key", "urgent", "ttl"];
        repr_with(this, &always, &["question", "answers", "attachments"])
    }
}

/// The message that an answer is for.
#[pyclass(module = "drift_guard", frozen, eq, get_all)]
#[derive(PartialEq)]
pub(crate) struct InReplyTo {
    /// The mailbox that it was sent to.
    agent: String,
    /// Its number there.
    seq: u64,
    /// The start of its text.
    text: String,
}

#[pymethods]
impl InReplyTo {
    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        repr(this, &["agent", "seq", "text"])
    }
}
