//! Something of core's that Python may end once, and that is given back if it is collected.

use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;

use crate::gil::without_gil_if;

pub(crate) struct Loan<T: Send> {
    /// `None` once it has ended.
    lent: Mutex<Option<T>>,
    /// Whether giving it back does I/O.
    is_shared: bool,
}

impl<T: Send> Loan<T> {
    pub(crate) fn new(lent: Option<T>, is_shared: bool) -> Self {
        Self { lent: Mutex::new(lent), is_shared }
    }

    fn lock(&self) -> MutexGuard<'_, Option<T>> {
        self.lent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// False once it has ended.
    pub(crate) fn is_open_and(&self, test: impl FnOnce(&T) -> bool) -> bool {
        self.lock().as_ref().is_some_and(test)
    }

    pub(crate) fn end(&self) -> Option<T> {
        self.lock().take()
    }

    /// Ends it with a call that may do I/O.
    pub(crate) fn end_with<R: Send>(
        &self,
        py: Python<'_>,
        call: impl FnOnce(T) -> R + Send,
    ) -> Option<R> {
        self.end().map(|lent| without_gil_if(py, self.is_shared, || call(lent)))
    }

    pub(crate) fn give_back(&self, py: Python<'_>) {
        self.end_with(py, drop);
    }
}

impl<T: Send> Default for Loan<T> {
    fn default() -> Self {
        Self::new(None, false)
    }
}

impl<T: Send> Drop for Loan<T> {
    fn drop(&mut self) {
        if self.is_shared {
            Python::try_attach(|py| self.give_back(py));
        }
    }
}
