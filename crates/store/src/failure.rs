//! The errors that both stores have, and the pause before another try.

use std::fmt::Display;
use std::time::Duration;

use drift_guard_core::StoreError;

use crate::FORMAT;

/// Says which store failed.
pub(crate) fn at(store: impl Display, problem: impl Display) -> StoreError {
    StoreError::new(format!("store {store}: {problem}"))
}

pub(crate) fn damaged(what: impl Display) -> StoreError {
    StoreError::new(format!(
        "the mailbox is damaged: {what} (nothing was changed; restore it from a copy, or delete it)"
    ))
}

pub(crate) fn other_format(found: impl Display) -> StoreError {
    StoreError::new(format!(
        "it has format version {found}, and this release reads version {FORMAT} \
         (upgrade drift-guard; nothing was changed)"
    ))
}

/// Sleeps for a random part of `longest`, so that rivals do not come back in step.
pub(crate) fn pause(longest: Duration) {
    let share = f64::from(getrandom::u32().unwrap_or(u32::MAX)) / f64::from(u32::MAX);
    std::thread::sleep(longest.mul_f64(share));
}
