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

type Convert<T> = Box<dyn FnOnce(Python<'_>, T) -> PyResult<Py<PyAny>> + Send>;

struct Converted<T>(waiting::Wait<T>, Option<Convert<T>>);

impl<T: Send + 'static> AnyWait for Converted<T> {
    fn look(&mut self, waker: &Waker) -> core::Result<Step<Answer>> {
        // Core holds off a fork only for a store. This thread has no GIL, so a child could
        // otherwise inherit a mailbox in memory with its lock taken.
        let _no_fork = (!self.0.does_io()).then(core::fork::hold);
        Ok(match self.0.look(waker)? {
            Step::Done(value) => {
                let convert = self.1.take().expect("a wait ends once");
                Step::Done(Box::new(move |py| convert(py, value)))
            }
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
        Self::ending_with(wait, move |_, value| Ok(convert(value)))
    }

    /// For an answer that may be an exception.
    pub(crate) fn ending_with<T, U>(
        wait: waiting::Wait<T>,
        convert: impl FnOnce(Python<'_>, T) -> PyResult<U> + Send + 'static,
    ) -> Self
    where
        T: Send + 'static,
        U: for<'py> IntoPyObject<'py> + 'static,
    {
        let does_io = wait.does_io();
        let convert: Convert<T> = Box::new(move |py, value| convert(py, value)?.into_py_any(py));
        Self { inner: Loan::new(Some(Box::new(Converted(wait, Some(convert)))), false), does_io }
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
