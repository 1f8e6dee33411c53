//! The blocking half of `drift_guard.RunClaim`.

use drift_guard_core as core;
use pyo3::prelude::*;

use crate::loan::Loan;

#[pyclass(module = "drift_guard._native", frozen)]
pub(crate) struct RunClaim {
    pub(crate) mailbox: core::Mailbox,
    loan: Loan<core::RunClaim>,
    #[pyo3(get)]
    is_takeover: bool,
}

impl From<core::RunClaim> for RunClaim {
    fn from(claim: core::RunClaim) -> Self {
        let (mailbox, is_takeover) = (claim.mailbox().clone(), claim.is_takeover());
        Self { loan: Loan::new(Some(claim), mailbox.is_shared()), mailbox, is_takeover }
    }
}

#[pymethods]
impl RunClaim {
    #[getter]
    fn is_held(&self) -> bool {
        self.loan.is_open_and(core::RunClaim::is_held)
    }

    /// Releases it without I/O. `Mailbox._flush` tells the store.
    fn release_later(&self) {
        if let Some(claim) = self.loan.end() {
            claim.release_later();
        }
    }
}
