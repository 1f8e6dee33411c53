//! The native module under the `drift_guard` Python package.
//!
//! It is private: `python/drift_guard/_native.pyi` gives its types, and the package adds asyncio.

mod batch;
mod claim;
mod command;
mod convert;
mod delivery;
mod errors;
mod events;
mod fork;
mod forward;
mod gil;
mod hand_back;
mod inject;
mod lab;
mod loan;
mod log;
mod logged;
mod mailbox;
mod open;
mod question;
mod registry;
mod repr;
mod scheduler;
mod values;
mod wait;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::batch::{Batch, Leftovers};
    #[pymodule_export]
    use crate::claim::RunClaim;
    #[pymodule_export]
    use crate::command::run_command;
    #[pymodule_export]
    use crate::convert::timeout_seconds;
    #[pymodule_export]
    use crate::delivery::Delivery;
    #[pymodule_export]
    use crate::errors::{DriftGuardError, Refused, RegistryFull, StoreError, Unanswered};
    #[pymodule_export]
    use crate::events::{Event, Events};
    #[pymodule_export]
    use crate::fork::{after_fork_in_child, after_fork_in_parent, before_fork};
    #[pymodule_export]
    use crate::forward::forward;
    #[pymodule_export]
    use crate::hand_back::HandBack;
    #[pymodule_export]
    use crate::inject::{Staged, splice, stage};
    #[pymodule_export]
    use crate::lab::{built_in_scenarios, score_records};
    #[pymodule_export]
    use crate::log::{log_losses, log_store_down};
    #[pymodule_export]
    use crate::logged::{LogQuery, Logged};
    #[pymodule_export]
    use crate::mailbox::Mailbox;
    #[pymodule_export]
    use crate::open::{default_store, open_configured, open_mailbox};
    #[pymodule_export]
    use crate::question::{Answer, Question};
    #[pymodule_export]
    use crate::registry::{Pruned, Registry};
    #[pymodule_export]
    use crate::scheduler::Scheduler;
    #[pymodule_export]
    use crate::values::{
        Amended, Attachment, Block, Entry, Image, InReplyTo, Message, Sent, Status, Undeliverable,
    };
    #[pymodule_export]
    use crate::wait::Wait;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(_module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        drift_guard_host::on_upgrade(crate::log::log_upgrade);
        Ok(())
    }
}
