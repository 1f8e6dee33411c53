//! The suite that every adapter must pass, yours included.
//!
//! Describe your transcripts in [`Samples`], and call [`check`] from a test. The suite knows no
//! format: it compares the JSON before and after each delivery. `docs/writing-an-adapter.md` has a
//! whole example.

mod built_in;
mod checks;
mod compare;
mod samples;

pub use checks::Failure;
use drift_guard_core::{Mailbox, Policy};
pub use samples::{NEWEST, Samples};

use crate::BoundaryHook;

/// Runs the suite. `open` must give a new, empty mailbox with the given policy on each call.
pub fn check(
    hook: &dyn BoundaryHook,
    samples: &Samples,
    open: impl Fn(Policy) -> drift_guard_core::Result<Mailbox>,
) -> Result<(), Failure> {
    checks::run(hook, samples, &open)
}

/// Runs the suite on each of [`Samples::built_in`]: a test of the mailboxes that `open` gives.
pub fn check_built_in(
    open: impl Fn(Policy) -> drift_guard_core::Result<Mailbox>,
) -> Result<(), Failure> {
    Samples::built_in().iter().try_for_each(|(hook, samples)| check(*hook, samples, &open))
}
