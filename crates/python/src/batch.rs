//! Mail on loan to a boundary, and what is left when a run ends.

use drift_guard_core as core;
use drift_guard_core::report::{Part, Report};
use drift_guard_host::bindings;
use pyo3::prelude::*;

use crate::errors::to_python;
use crate::loan::Loan;
use crate::values::{Block, Message, messages};

/// The mail for one boundary. It is false if there is none.
///
/// Put every block into the transcript, then commit. As a context manager it commits at the end
/// of the `with` block, and returns the mail if that block raises.
#[pyclass(module = "drift_guard", frozen)]
#[derive(Default)]
pub(crate) struct Batch {
    loan: Loan<core::Batch>,
    mailbox: Option<core::Mailbox>,
    /// A block for each site that has mail, in the order in which they stand in a request.
    #[pyo3(get)]
    blocks: Vec<Block>,
    /// The messages, in arrival order.
    #[pyo3(get)]
    messages: Vec<Message>,
    /// What `Mailbox.settle` needs to mark this batch delivered.
    #[pyo3(get)]
    receipt: Option<String>,
}

impl Batch {
    pub(crate) fn new(mailbox: &core::Mailbox, batch: Option<core::Batch>) -> Self {
        let Some(batch) = batch else { return Self::default() };
        let blocks = batch.blocks();
        let users = bindings::users_block(&batch, blocks.len());
        let block = |(index, block)| Block::new(block, users == Some(index));
        Self {
            mailbox: Some(mailbox.clone()),
            blocks: blocks.into_iter().enumerate().map(block).collect(),
            messages: batch.entries().map(|entry| Message::from(&entry.message)).collect(),
            receipt: Some(batch.receipt().to_string()),
            loan: Loan::new(Some(batch), mailbox.is_shared()),
        }
    }
}

#[pymethods]
impl Batch {
    /// All the blocks as one text, for a caller that has one place to put them.
    #[getter]
    fn text(&self) -> String {
        self.blocks.iter().map(|block| block.inner.text.as_str()).collect::<Vec<_>>().join("\n")
    }

    /// Marks the messages delivered. It does nothing after a commit or a release.
    ///
    /// After a `StoreError`, keep the blocks in the transcript: the mailbox's next call finishes
    /// the commit.
    fn commit(&self, py: Python<'_>) -> PyResult<()> {
        self.loan.end_with(py, core::Batch::commit).transpose().map(drop).map_err(to_python)
    }

    /// Commits without I/O, and says whether there is anything for `Mailbox._flush` to do.
    fn _commit_later(&self) -> bool {
        let loan = self.mailbox.as_ref().zip(self.loan.end());
        loan.map(|(mailbox, batch)| {
            mailbox.warn_unless_searched();
            mailbox.report(Report::Read(batch.detach(), Part::All, Vec::new()))
        })
        .is_some()
    }

    /// Returns the mail to the front of its mailbox. It does nothing after a commit or a release.
    fn release(&self, py: Python<'_>) {
        self.loan.give_back(py);
    }

    fn __bool__(&self) -> bool {
        !self.blocks.is_empty()
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (kind, _error, _traceback, /))]
    fn __exit__(
        &self,
        kind: &Bound<'_, PyAny>,
        _error: &Bound<'_, PyAny>,
        _traceback: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        if kind.is_none() {
            return self.commit(kind.py());
        }
        self.release(kind.py());
        Ok(())
    }

    fn __repr__(&self) -> String {
        format!("<Batch of {} messages>", self.messages.len())
    }
}

/// What became of the mail that was pending when a run ended.
#[pyclass(module = "drift_guard", frozen, get_all)]
#[derive(Default)]
pub(crate) struct Leftovers {
    /// How many messages wait for the next run.
    held: usize,
    /// Under `leftover="return"`: the messages that are now the caller's.
    returned: Vec<Message>,
    /// Under `leftover="wake"`: the batch to put into one more turn, and commit.
    wake: Option<Py<Batch>>,
}

impl Leftovers {
    pub(crate) fn new(
        py: Python<'_>,
        mailbox: &core::Mailbox,
        leftovers: core::Leftovers,
    ) -> PyResult<Self> {
        let mut this = Self::default();
        match leftovers {
            core::Leftovers::Held(count) => this.held = count,
            core::Leftovers::Returned(returned) => this.returned = messages(returned),
            core::Leftovers::Wake(batch) => {
                this.wake = Some(Py::new(py, Batch::new(mailbox, Some(batch)))?);
            }
            _ => {}
        }
        Ok(this)
    }
}

#[pymethods]
impl Leftovers {
    fn __repr__(&self) -> String {
        let waking = self.wake.as_ref().map_or(0, |batch| batch.get().messages.len());
        format!(
            "<Leftovers: {} held, {} returned, {waking} to wake>",
            self.held,
            self.returned.len()
        )
    }
}
