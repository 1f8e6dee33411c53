//! The errors that every store has, and the pause before another try.

use std::fmt::Display;
use std::time::Duration;

use drift_guard_core::{StoreError, StoreErrorKind};

use crate::format::{FIRST_VERSION, VERSION};

/// Says which store failed.
pub(crate) fn at(store: impl Display, problem: impl Into<StoreError>) -> StoreError {
    let problem = problem.into();
    StoreError::new(format!("store {store}: {problem}")).with_kind(problem.kind())
}

/// The mailbox that gets this error puts its name in place of `NAME`.
pub(crate) fn damaged(what: impl Display) -> StoreError {
    StoreError::new(format!(
        "the mailbox is damaged: {what} (nothing was changed; `drift-guard status NAME --remove` \
         prints the mail that can be read, and removes the mailbox)"
    ))
    .with_kind(StoreErrorKind::Damaged)
}

pub(crate) fn other_format(found: impl Display) -> StoreError {
    StoreError::new(format!(
        "it has format version {found}, and this release reads versions {FIRST_VERSION} and \
         {VERSION} (upgrade drift-guard; nothing was changed)"
    ))
}

/// Sleeps between tries, for a random time so that rivals do not come back in step.
///
/// The pauses grow, since on a busy machine eager waiters take the processor from the one that
/// they wait for. After a long wait they shrink again, so that it gets in ahead of newcomers.
pub(crate) fn pause(waited: Duration) {
    let longest = Duration::from_millis(match waited.as_millis() {
        0..4 => 2,
        4..16 => 8,
        16..1000 => 32,
        _ => 8,
    });
    let share = f64::from(getrandom::u32().unwrap_or(u32::MAX)) / f64::from(u32::MAX);
    std::thread::sleep(longest.mul_f64(share));
}
