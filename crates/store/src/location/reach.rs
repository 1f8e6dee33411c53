//! What a command needs to be told, to open the same store.

use std::ffi::OsStr;

use drift_guard_core::store::Reach;
use drift_guard_system::redact;

use super::{absolute, default_location};

/// A model reads the command, so a location with a password gives none.
pub(crate) fn reach(location: &OsStr) -> Reach {
    let Some(Ok(location)) = location.to_str().map(absolute) else { return Reach::Nowhere };
    if default_location().and_then(|it| absolute(&it)).is_ok_and(|it| it == location) {
        return Reach::Plain;
    }
    if redact(&location) == location { Reach::at(&location) } else { Reach::Nowhere }
}
