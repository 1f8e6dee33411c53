//! One of core's waits, with the way to turn its answer into Python's.

use std::task::Waker;

use drift_guard_core as core;
use drift_guard_core::waiting::{self, Step};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::errors::to_python;
use crate::loan::Loan;

/// What a wait ended with. It becomes a Python object only once the GIL is held.
pub(crate) type Answer = Box<dyn FnOnce(Python<'_>) -> PyResult<Py<PyAny>> + Send>;

/// A wait for anything.
pub(crate) trait AnyWait: Send {
    fn look(&mut self, waker: &Waker) -> core::Result<Step<Answer>>;
}

struct Converted<T, U>(waiting::Wait<T>, fn(T) -> U);

impl<T: Send + 'static, U: for<'py> IntoPyObject<'py> + 'static> AnyWait for Converted<T, U> {
    fn look(&mut self, waker: &Waker) -> core::Result<Step<Answer>> {
        // Core holds off a fork only for a store. This thread has no GIL, so a child could
        // otherwise inherit a mailbox in memory with its lock taken.
        let _no_fork = (!self.0.does_io()).then(core::fork::hold);
        let convert = self.1;
        Ok(match self.0.look(waker)? {
            Step::Done(value) => Step::Done(Box::new(move |py| convert(value).into_py_any(py))),
            Step::Sleep(at_most) => Step::Sleep(at_most),
        })
    }
}

/// A wait that has not begun, for `Scheduler.add`.
#[pyclass(module = "drift_guard._native", frozen)]
pub(crate) struct Wait {
    pub(crate) inner: Loan<Box<dyn AnyWait>>,
    #[pyo3(get)]
    does_io: bool,
}

impl Wait {
    pub(crate) fn new<T, U>(wait: waiting::Wait<T>, convert: fn(T) -> U) -> Self
    where
        T: Send + 'static,
        U: for<'py> IntoPyObject<'py> + 'static,
    {
        let does_io = wait.does_io();
        Self { inner: Loan::new(Some(Box::new(Converted(wait, convert))), false), does_io }
    }
}

/// Waits on this thread, until a signal handler raises, as Ctrl-C's does.
pub(crate) fn block<T: Send + 'static>(py: Python<'_>, mut wait: waiting::Wait<T>) -> PyResult<T> {
    let mut interrupt = None;
    let answer = py.detach(|| {
        wait.block_while(|| {
            interrupt = Python::try_attach(|py| py.check_signals().err()).flatten();
            interrupt.is_none()
        })
    });
    let answer = answer.map_err(to_python)?;
    answer.ok_or_else(|| interrupt.expect("only an interrupt ends a wait early"))
}
