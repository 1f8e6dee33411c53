//! The adapters' LangGraph node, over messages as JSON.

use drift_guard_adapters::langgraph::{Node, RECEIPT_KEY, Thread, Update};
use drift_guard_adapters::{self as adapters, json_text};
use drift_guard_core as core;
use pyo3::prelude::*;
use serde_json::{Value, json};

use crate::convert::plain;
use crate::errors::{adapter_error, log_outcome};
use crate::gil::without_gil_if;
use crate::mailbox::Mailbox;

/// The node as one run of a graph sees it.
#[pyclass(module = "drift_guard._native", frozen)]
pub(crate) struct GraphNode {
    mailbox: core::Mailbox,
    thread: Thread,
}

impl GraphNode {
    fn call<T: Send>(
        &self,
        py: Python<'_>,
        messages: &str,
        call: fn(&Node, &Thread, &Value) -> adapters::Result<T>,
    ) -> PyResult<T> {
        let node = Node::with_mailbox(self.mailbox.clone());
        let call = || call(&node, &self.thread, &json_text::parse(messages)?);
        without_gil_if(py, self.mailbox.is_shared(), call).map_err(adapter_error)
    }

    fn messages_of<'py>(&self, py: Python<'py>, update: Update) -> PyResult<Bound<'py, PyAny>> {
        log_outcome(py, &self.mailbox, &update.outcome)?;
        plain(py, &update.messages)
    }
}

#[pymethods]
impl GraphNode {
    #[classattr]
    const RECEIPT_KEY: &str = RECEIPT_KEY;

    #[new]
    fn new(mailbox: &Mailbox, thread_id: Option<&str>, checkpoint_ns: &str) -> PyResult<Self> {
        let config = json!({"thread_id": thread_id, "checkpoint_ns": checkpoint_ns});
        let thread = Thread::from_config(&config).map_err(adapter_error)?;
        Ok(Self { mailbox: mailbox.inner.clone(), thread })
    }

    fn before_model<'py>(&self, py: Python<'py>, messages: &str) -> PyResult<Bound<'py, PyAny>> {
        self.messages_of(py, self.call(py, messages, Node::before_model)?)
    }

    fn end_run<'py>(&self, py: Python<'py>, messages: &str) -> PyResult<Bound<'py, PyAny>> {
        self.messages_of(py, self.call(py, messages, Node::end_run)?)
    }

    fn settle(&self, py: Python<'_>, messages: &str) -> PyResult<()> {
        self.call(py, messages, Node::settle).map(drop)
    }
}
