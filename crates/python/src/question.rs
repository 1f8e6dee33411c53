//! Waiting for the answer to one question.

use drift_guard_core::{self as core, Asked};
use pyo3::prelude::*;

use crate::convert;
use crate::errors::{DriftGuardError, Unanswered};
use crate::loan::Loan;
use crate::mailbox::Mailbox;
use crate::values::Entry;
use crate::wait::{Wait, block};

#[pyclass(module = "drift_guard._native", frozen)]
#[derive(Clone)]
pub(crate) struct Question {
    inner: core::Question,
    /// The name of the mailbox that was asked.
    agent: String,
}

impl Question {
    fn conclude(&self, py: Python<'_>, asked: Asked) -> PyResult<Answer> {
        let (seq, asker) = (self.inner.seq().0, self.inner.asker());
        let again = format!("wait_for_answer({seq})");
        let (mut asked_back, mut fate) = (None, None);
        let (reason, why) = match asked {
            Asked::Answered(answer) => {
                let entry = answer.entry().into();
                return Ok(Answer { entry, loan: Loan::new(Some(answer), asker.is_shared()) });
            }
            Asked::AskedBack(theirs) => {
                asked_back = Some(theirs.0);
                let why = format!(
                    "its answer may depend on question {theirs} to {:?} \
                     (reply to that one, then call {again})",
                    asker.name()
                );
                ("asked_back", why)
            }
            Asked::Unread(None) => ("unread", "that mailbox was removed".into()),
            Asked::Unread(Some(end)) => {
                fate = Some(end.as_str());
                ("unread", format!("it was never read ({end})"))
            }
            Asked::TimedOut => {
                ("timed_out", format!("the time ran out (it stays open: call {again})"))
            }
            _ => return Err(DriftGuardError::new_err("the wait ended in an unknown way")),
        };
        let error =
            Unanswered::new_err(format!("question {seq} to {:?} has no answer: {why}", self.agent));
        let fields = error.value(py);
        fields.setattr("reason", reason)?;
        fields.setattr("seq", seq)?;
        fields.setattr("asked_back", asked_back)?;
        fields.setattr("fate", fate)?;
        Err(error)
    }
}

#[pymethods]
impl Question {
    /// With an `asker`, a question of another's is an error.
    #[new]
    fn new(
        py: Python<'_>,
        asked: &Mailbox,
        seq: &Bound<'_, PyAny>,
        asker: Option<&str>,
    ) -> PyResult<Self> {
        let seq = convert::seq(seq)?;
        let inner = asked.call(py, |mailbox| match asker {
            Some(asker) => mailbox.question_from(asker, seq),
            None => mailbox.question(seq),
        })?;
        Ok(Self { inner, agent: asked.inner.name().into() })
    }

    /// The handle that has to tell the store what became of the answer.
    #[getter]
    fn asker(&self) -> Mailbox {
        self.inner.asker().clone().into()
    }

    fn wait(&self, py: Python<'_>, timeout: Option<&Bound<'_, PyAny>>) -> PyResult<Answer> {
        self.conclude(py, block(py, self.inner.start_wait(convert::timeout(timeout)?))?)
    }

    fn start_wait(&self, timeout: Option<&Bound<'_, PyAny>>) -> PyResult<Wait> {
        let (wait, this) = (self.inner.start_wait(convert::timeout(timeout)?), self.clone());
        Ok(Wait::ending_with(wait, move |py, asked| this.conclude(py, asked)))
    }
}

/// An answer on loan to its asker, who may be cancelled before it gets it.
#[pyclass(module = "drift_guard._native", frozen)]
pub(crate) struct Answer {
    entry: Entry,
    loan: Loan<core::Answer>,
}

#[pymethods]
impl Answer {
    /// Commits without I/O, and returns the answer. The asker's `_flush` tells the store.
    fn commit_later(&self) -> Entry {
        drop(self.loan.end().map(core::Answer::commit_later));
        self.entry.clone()
    }

    /// Makes it pending again.
    fn release(&self, py: Python<'_>) {
        self.loan.give_back(py);
    }
}
