//! Mail placed in a model request by one of the adapters.

use drift_guard_adapters::json_text::{self, Document, Text};
use drift_guard_adapters::wire::{self, Format};
use drift_guard_adapters::{self as adapters, Edit};
use drift_guard_core as core;
use drift_guard_core::report::{Part, Report};
use pyo3::prelude::*;

use crate::convert::{plain, take_options};
use crate::errors::adapter_error;
use crate::loan::Loan;
use crate::log::log_outcome;
use crate::mailbox::Mailbox;

/// Edits to a request, whose mail is in flight until they are committed.
#[pyclass(module = "drift_guard._native", frozen)]
pub(crate) struct Staged {
    mailbox: core::Mailbox,
    edits: Vec<Edit>,
    loan: Loan<adapters::Staged>,
}

#[pymethods]
impl Staged {
    /// The edits, for a request that is held as Python objects.
    #[getter]
    fn edits<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &self.edits)
    }

    /// If the store fails, the mailbox's next call finishes the commit.
    fn commit(&self, py: Python<'_>) {
        self.loan.end_with(py, adapters::Staged::finish);
    }

    /// As `Batch._commit_later`.
    fn _commit_later(&self) -> bool {
        let receipt = self.loan.end().and_then(|staged| staged.detach().1);
        receipt
            .map(|receipt| self.mailbox.report(Report::Read(receipt, Part::All, Vec::new())))
            .is_some()
    }

    fn release(&self, py: Python<'_>) {
        self.loan.give_back(py);
    }
}

/// Places mail in a request in one of the wire formats, given as JSON.
#[pyfunction]
pub(crate) fn stage(
    py: Python<'_>,
    mailbox: &Mailbox,
    request: &str,
    format: Option<&str>,
    site: Option<&str>,
) -> PyResult<Staged> {
    let options = take_options(site)?;
    let mailbox = mailbox.inner.clone();
    // Without the GIL: this reads a whole request, and may do I/O.
    let staged = py.detach(|| {
        let mut request = Text::parse(request)?;
        let format = Format::named_or_detected(format, request.json())?;
        wire::stage(format, &mailbox, &mut request, options)
    });
    let staged = staged.map_err(adapter_error)?;
    log_outcome(py, &mailbox, staged.outcome())?;
    let edits = staged.edits().to_vec();
    Ok(Staged { edits, loan: Loan::new(Some(staged), mailbox.is_shared()), mailbox })
}

/// Makes edits, given as JSON, in a request's text.
#[pyfunction]
pub(crate) fn splice(request: &str, edits: &str) -> PyResult<String> {
    let edits: Vec<Edit> =
        serde_json::from_str(edits).map_err(adapters::Error::Json).map_err(adapter_error)?;
    json_text::splice(request, &edits).map_err(adapter_error)
}
