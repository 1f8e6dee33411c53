//! What goes to Python's `drift_guard` logger.

use drift_guard_adapters::Outcome;
use drift_guard_core::store::Happening;
use drift_guard_core::{Error, Mailbox, Seq};
use pyo3::call::PyCallArgs;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;

pub(crate) fn warn<'py>(py: Python<'py>, arguments: impl PyCallArgs<'py>) -> PyResult<()> {
    let logger = py.import("logging")?.call_method1("getLogger", ("drift_guard",))?;
    logger.call_method1("warning", arguments).map(drop)
}

/// For news of a write, which stands whatever a log handler raises.
fn without_raising(log: impl FnOnce(Python<'_>) -> PyResult<()>) {
    Python::try_attach(|py| {
        // A batch can be collected, and so write, while an exception is on its way up.
        let raised = PyErr::take(py);
        match log(py) {
            // Ctrl-C arrives in whatever Python code runs next, and must not end here.
            Err(error) if error.is_instance_of::<PyKeyboardInterrupt>(py) => {
                drop(py.import("_thread").and_then(|it| it.call_method0("interrupt_main")));
            }
            Err(error) => error.write_unraisable(py, None),
            Ok(()) => {}
        }
        if let Some(raised) = raised {
            raised.restore(py);
        }
    });
}

/// Warns that a boundary goes on without its mail.
#[pyfunction]
pub(crate) fn log_store_down(py: Python<'_>, mailbox: &str, error: &str) -> PyResult<()> {
    warn(py, ("mail for %r waits until its store is back: %s", mailbox, error))
}

/// The adapters go on without mail when the store is down; Python's log has to say so.
pub(crate) fn log_outcome(py: Python<'_>, mailbox: &Mailbox, outcome: &Outcome) -> PyResult<()> {
    match outcome {
        Outcome::StoreDown(error) => log_store_down(py, mailbox.name(), &error.to_string()),
        _ => Ok(()),
    }
}

/// Warns that a store was upgraded.
pub(crate) fn log_upgrade(notice: &str) {
    without_raising(|py| warn(py, (notice,)));
}

/// Warns that agents keep answering each other.
pub(crate) fn log_loop(seq: Seq, sender: &str, note: &str) {
    without_raising(|py| warn(py, ("message %d from %r: %s", seq.0, sender, note)));
}

/// Warns that a broadcast missed one mailbox, since its caller may not look.
pub(crate) fn log_missed(mailbox: &str, error: &Error) {
    without_raising(|py| warn(py, ("a broadcast failed for %r: %s", mailbox, error.to_string())));
}

/// From now on, warns of each message that this process evicts, expires or gives up, and of
/// look-alikes.
#[pyfunction]
pub(crate) fn log_losses() {
    drift_guard_core::on_warning(|text| without_raising(|py| warn(py, ("%s", text))));
    drift_guard_core::on_loss(|mailbox, lost: &Happening| {
        let text = "message %d from %r to %r was not delivered: %s";
        without_raising(|py| {
            warn(py, (text, lost.seq.0, &*lost.sender, mailbox, lost.fate.as_str()))
        });
    });
}
