//! The blocking half of `drift_guard.Mailbox`.

use drift_guard_adapters::custom_loop;
use drift_guard_core::{self as core, Seq, Waited};
use drift_guard_host::bindings;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::batch::{Batch, Leftovers};
use crate::claim::RunClaim;
use crate::convert::{self, take_options};
use crate::errors::{adapter_error, edit_error, to_python};
use crate::events::{Events, position};
use crate::gil::without_gil_if;
use crate::hand_back::HandBack;
use crate::log::log_outcome;
use crate::logged::{LogQuery, Logged};
use crate::values::{Amended, Entry, Fields, Message, Sent, Status, Undeliverable, messages};
use crate::wait::{Wait, block};

#[pyclass(module = "drift_guard._native", frozen, subclass)]
pub(crate) struct Mailbox {
    pub(crate) inner: core::Mailbox,
}

impl From<core::Mailbox> for Mailbox {
    fn from(inner: core::Mailbox) -> Self {
        Self { inner }
    }
}

impl Mailbox {
    fn without_look_alikes<'py>(
        &self,
        output: Bound<'py, PyString>,
        fresh: &[core::Block],
    ) -> Bound<'py, PyString> {
        if !self.inner.removes_look_alikes() {
            return output;
        }
        let (py, mut text) = (output.py(), output.to_string_lossy().into_owned());
        let remove =
            || drift_guard_adapters::remove_look_alikes_before(fresh, &self.inner, &mut text);
        if py.detach(remove) == 0 { output } else { PyString::new(py, &text) }
    }

    /// Makes a call that does not wait, with the GIL released if it does I/O.
    pub(crate) fn call<T: Send>(
        &self,
        py: Python<'_>,
        call: impl FnOnce(&core::Mailbox) -> core::Result<T> + Send,
    ) -> PyResult<T> {
        without_gil_if(py, self.inner.is_shared(), || call(&self.inner)).map_err(to_python)
    }
}

#[derive(IntoPyObject)]
enum Offered {
    Sent(Sent),
    Full(Wait),
}

fn has_mail(waited: Waited) -> bool {
    waited == Waited::Mail
}

fn fate_word(fate: Option<core::Fate>) -> Option<&'static str> {
    fate.map(core::Fate::as_str)
}

#[pymethods]
#[allow(clippy::too_many_arguments, reason = "they are Python's keywords")]
impl Mailbox {
    /// Another handle to `other`.
    #[new]
    #[pyo3(signature = (other, /))]
    fn new(other: &Self) -> Self {
        other.inner.clone().into()
    }

    #[staticmethod]
    fn _of(claim: &RunClaim) -> Self {
        claim.mailbox.clone().into()
    }

    /// The mailbox's name.
    #[getter]
    fn name(&self) -> &str {
        self.inner.name()
    }

    /// Whether it lives in a store, where calls do I/O.
    #[getter]
    fn is_shared(&self) -> bool {
        self.inner.is_shared()
    }

    /// Queues a message, finds it a duplicate, or raises `Refused`.
    ///
    /// `kind` is "peer" (the default), "user" or "system"; `sender` defaults to that word. A resend
    /// with the same `id` is a duplicate. A message supersedes its sender's pending one with the
    /// same `key`. `attachments` are paths or `Attachment`s; with one, the text may be empty. A
    /// `question` tells the model to answer. A `Message` in place of the text is sent as it is.
    ///
    /// It waits only when the mailbox is full under `overflow="block"`.
    #[pyo3(signature = (
        text, *, sender=None, kind=None, id=None, key=None, urgent=false, ttl=None, question=false,
        attachments=None
    ))]
    fn send<'py>(
        &self,
        text: &Bound<'py, PyAny>,
        sender: Option<&str>,
        kind: Option<&str>,
        id: Option<&Bound<'py, PyAny>>,
        key: Option<&Bound<'py, PyAny>>,
        urgent: bool,
        ttl: Option<&Bound<'py, PyAny>>,
        question: bool,
        attachments: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Sent> {
        let fields = Fields { sender, kind, id, key, urgent, ttl, question, attachments };
        let (py, message) = (text.py(), fields.message(text)?);
        let posted = match self.call(py, |mailbox| mailbox.offer(&message))? {
            Some(posted) => posted,
            None => block(py, self.inner.start_send(message.clone()))?,
        };
        Ok(Sent::new(posted, message.sender()))
    }

    /// As `send`, but where that would wait, it returns the wait.
    fn _offer(&self, py: Python<'_>, message: &Message) -> PyResult<Offered> {
        let Message(message) = message;
        if let Some(posted) = self.call(py, |mailbox| mailbox.offer(message))? {
            return Ok(Offered::Sent(Sent::new(posted, message.sender())));
        }
        let (wait, sender) = (self.inner.start_send(message.clone()), message.sender().to_owned());
        Ok(Offered::Full(Wait::ending_with(wait, move |_, posted| Ok(Sent::new(posted, &sender)))))
    }

    fn _reply(&self, py: Python<'_>, seq: &Bound<'_, PyAny>, answer: &Message) -> PyResult<Sent> {
        let seq = convert::seq(seq)?;
        let posted = self.call(py, |mailbox| mailbox.reply(seq, answer.0.clone()))?;
        Ok(Sent::new(posted, answer.0.sender()))
    }

    /// Takes back a pending message, and erases its text and attachments. The result is false if a
    /// boundary took it first. An unknown number raises `ValueError`.
    fn cancel(&self, py: Python<'_>, seq: &Bound<'_, PyAny>) -> PyResult<Amended> {
        let seq = convert::seq(seq)?;
        Ok(Amended::new(self.call(py, |mailbox| mailbox.cancel(seq))?, core::Fate::Cancelled))
    }

    /// Replaces a pending message's text; it keeps its number and its place. The result is false if
    /// a boundary took it first. It raises as `send` does if the text is empty or does not fit.
    fn edit(&self, py: Python<'_>, seq: &Bound<'_, PyAny>, text: &str) -> PyResult<Amended> {
        let seq = convert::seq(seq)?;
        let edited = self.call(py, |mailbox| Ok(mailbox.edit(seq, text)))?;
        Ok(Amended::new(edited.map_err(edit_error)?, core::Fate::Pending))
    }

    /// Says that the agent's user has spoken, so that its next messages count their hops from 1
    /// again. `Delivery` and the adapters do this at each prompt, and so does mail from the user.
    fn user_spoke(&self, py: Python<'_>) -> PyResult<()> {
        self.call(py, core::Mailbox::user_spoke)
    }

    /// The oldest `limit` pending messages, or all of them. It takes nothing.
    #[pyo3(signature = (limit=None))]
    fn peek(&self, py: Python<'_>, limit: Option<&Bound<'_, PyAny>>) -> PyResult<Vec<Entry>> {
        let limit = limit.map_or(Ok(usize::MAX), |it| convert::number("limit", it))?;
        let entries = self.call(py, |mailbox| mailbox.peek(limit))?;
        Ok(entries.iter().map(Entry::from).collect())
    }

    /// One message in full, with the content of its attachments for as long as that is kept. An
    /// unknown number raises `ValueError`.
    fn show(&self, py: Python<'_>, seq: &Bound<'_, PyAny>) -> PyResult<Logged> {
        let seq = convert::seq(seq)?;
        self.call(py, |mailbox| bindings::in_full(mailbox, seq)).map(Logged)
    }

    fn _log(&self, py: Python<'_>, query: &LogQuery) -> PyResult<Vec<Logged>> {
        Ok(self.call(py, |mailbox| mailbox.log(&query.0))?.into_iter().map(Logged).collect())
    }

    fn _logged(&self, py: Python<'_>, seq: u64) -> PyResult<Option<Logged>> {
        Ok(self.call(py, |mailbox| mailbox.logged(Seq(seq)))?.map(Logged))
    }

    /// Returns the last result of a tool batch with pending mail after it, and commits that mail as
    /// handed over. Keep what it returns. With no mail, or with the store down, that is `result` itself.
    #[pyo3(signature = (result, /))]
    fn append_to<'py>(&self, result: Bound<'py, PyString>) -> PyResult<Bound<'py, PyAny>> {
        let (py, mut appendix) = (result.py(), String::new());
        let append = || custom_loop::append_to(&self.inner, &mut appendix);
        let outcome = without_gil_if(py, self.inner.is_shared(), append).map_err(adapter_error)?;
        log_outcome(py, &self.inner, &outcome)?;
        let cleaned = self.without_look_alikes(result.clone(), outcome.blocks());
        if !cleaned.is(&result) {
            py.detach(|| self.inner.flush_soon());
        }
        let result = cleaned;
        if appendix.is_empty() { Ok(result.into_any()) } else { result.add(appendix) }
    }

    /// After a take whose blocks have these texts. It does no I/O.
    fn _without_look_alikes<'py>(
        &self,
        output: Bound<'py, PyString>,
        fresh: Vec<String>,
    ) -> Bound<'py, PyString> {
        let fresh = fresh.into_iter().map(|text| core::Block::new(core::Site::Auto, text));
        self.without_look_alikes(output, &Vec::from_iter(fresh))
    }

    /// By the policy that this handle last saw.
    #[getter]
    fn _removes_look_alikes(&self) -> bool {
        self.inner.removes_look_alikes()
    }

    /// Lends the mail for one boundary. The batch is false if there is none, or if another batch
    /// is still in flight.
    ///
    /// `site` overrides the policy's, and `budget` lowers `boundary_bytes`. Pass
    /// `tool_result=False` where there is no new tool result, as with the prompt that starts a run.
    #[pyo3(signature = (*, site=None, budget=None, tool_result=true))]
    fn take(
        &self,
        py: Python<'_>,
        site: Option<&str>,
        budget: Option<usize>,
        tool_result: bool,
    ) -> PyResult<Batch> {
        let mut options = take_options(site)?.budget(budget.unwrap_or(usize::MAX));
        if !tool_result {
            options = options.without_tool_result();
        }
        Ok(Batch::new(&self.inner, self.call(py, |mailbox| mailbox.take_with(&options))?))
    }

    /// Marks a batch delivered by its receipt, and returns how many messages that changed.
    ///
    /// It is safe to repeat, works after a release or the end of the lease, and ignores a receipt
    /// from another mailbox.
    fn settle(&self, py: Python<'_>, receipt: &str) -> PyResult<usize> {
        self.call(py, |mailbox| Ok(mailbox.settle(&receipt.parse()?)?.delivered))
    }

    /// Tells the store of the commits and reports that were made without I/O.
    fn _flush(&self, py: Python<'_>) -> PyResult<()> {
        self.call(py, core::Mailbox::flush)
    }

    /// Waits until there is mail to take, and takes nothing. Returns false if the time ran out, or
    /// if the mailbox is closed and empty.
    #[pyo3(signature = (timeout=None))]
    fn wait(&self, py: Python<'_>, timeout: Option<&Bound<'_, PyAny>>) -> PyResult<bool> {
        block(py, self.inner.start_wait(convert::timeout(timeout)?)).map(has_mail)
    }

    fn _start_wait(&self, timeout: Option<&Bound<'_, PyAny>>) -> PyResult<Wait> {
        Ok(Wait::new(self.inner.start_wait(convert::timeout(timeout)?), has_mail))
    }

    /// Where the message with this number is. `None` if there was none, or if it is forgotten.
    fn fate(&self, py: Python<'_>, seq: u64) -> PyResult<Option<&'static str>> {
        self.call(py, |mailbox| mailbox.fate(Seq(seq))).map(fate_word)
    }

    /// Waits until a message's fate is final. If the time runs out, returns the fate so far.
    #[pyo3(signature = (seq, timeout=None))]
    fn wait_for_fate(
        &self,
        py: Python<'_>,
        seq: u64,
        timeout: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Option<&'static str>> {
        let wait = self.inner.start_wait_for_fate(Seq(seq), convert::timeout(timeout)?);
        block(py, wait).map(fate_word)
    }

    fn _start_wait_for_fate(&self, seq: u64, timeout: Option<&Bound<'_, PyAny>>) -> PyResult<Wait> {
        let wait = self.inner.start_wait_for_fate(Seq(seq), convert::timeout(timeout)?);
        Ok(Wait::new(wait, fate_word))
    }

    /// The message with this number, if it is pending, in flight, or finished and still within
    /// `log_bytes`. Its attachments have no content: `show` has that.
    fn message(&self, py: Python<'_>, seq: u64) -> PyResult<Option<Message>> {
        Ok(self.call(py, |mailbox| mailbox.message(Seq(seq)))?.as_ref().map(Message::from))
    }

    fn _events(&self, py: Python<'_>, since: Option<&str>) -> PyResult<Events> {
        let since = position(since)?;
        self.call(py, |mailbox| mailbox.events(since)).map(Events::from)
    }

    fn _claim(&self, py: Python<'_>) -> PyResult<Option<RunClaim>> {
        Ok(self.call(py, core::Mailbox::claim)?.map(RunClaim::from))
    }

    /// How many messages wait for a boundary.
    #[getter]
    fn pending(&self, py: Python<'_>) -> PyResult<usize> {
        self.call(py, core::Mailbox::pending)
    }

    /// The depth, the counters and the policy, at one moment.
    fn status(&self, py: Python<'_>) -> PyResult<Status> {
        self.call(py, core::Mailbox::status).map(Status)
    }

    /// A few sentences for the system prompt that tell the model what mail is.
    fn system_note(&self, py: Python<'_>) -> PyResult<String> {
        self.call(py, core::Mailbox::system_note)
    }

    /// Applies the policy's `leftover` setting. Call it when the model has given its answer.
    fn end_run(&self, py: Python<'_>) -> PyResult<Leftovers> {
        Leftovers::new(py, &self.inner, self.call(py, core::Mailbox::end_run)?)
    }

    /// As `end_run`, with mail to return only lent.
    fn _end_run_lending(&self, py: Python<'_>) -> PyResult<(Leftovers, HandBack)> {
        let options = core::TakeOptions::new().lending_returns();
        let (leftovers, loan) = match self.call(py, |mailbox| mailbox.end_run_with(&options))? {
            core::Leftovers::Lent(loan) => (core::Leftovers::Returned(loan.messages()), Some(loan)),
            other => (other, None),
        };
        Ok((Leftovers::new(py, &self.inner, leftovers)?, HandBack::new(&self.inner, loan)))
    }

    /// For a framework that cannot extend a run: whether to start another, under `leftover="wake"`.
    /// It counts the wake and takes nothing, since that run's adapter delivers the mail.
    fn claim_wake(&self, py: Python<'_>) -> PyResult<bool> {
        self.call(py, core::Mailbox::claim_wake)
    }

    /// The latest messages that the model's provider would not accept, oldest first.
    fn undeliverable(&self, py: Python<'_>) -> PyResult<Vec<Undeliverable>> {
        Ok(self.call(py, core::Mailbox::undeliverable)?.iter().map(Undeliverable::from).collect())
    }

    /// Lends all pending mail. With `to_remove`, the commit also removes the mailbox.
    fn _hand_back(&self, py: Python<'_>, to_remove: bool) -> PyResult<HandBack> {
        let lend =
            if to_remove { core::Mailbox::hand_back_to_remove } else { core::Mailbox::hand_back };
        Ok(HandBack::new(&self.inner, Some(self.call(py, lend)?)))
    }

    /// Hands back all pending mail, oldest first. The mailbox stays open.
    fn drain(&self, py: Python<'_>) -> PyResult<Vec<Message>> {
        self.call(py, core::Mailbox::drain).map(messages)
    }

    /// Refuses all further mail, wakes whoever waits, and hands back what is pending.
    ///
    /// In a store this holds for every process, until the mailbox is removed.
    fn close(&self, py: Python<'_>) -> PyResult<Vec<Message>> {
        self.call(py, core::Mailbox::close).map(messages)
    }

    fn __repr__(&self) -> String {
        let place = if self.inner.is_shared() { "in a store" } else { "in memory" };
        format!("<Mailbox {:?} {place}>", self.inner.name())
    }
}
