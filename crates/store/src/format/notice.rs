//! Telling the user that a store was upgraded.

use std::fmt::Display;
use std::sync::Mutex;

use super::{FIRST_VERSION, VERSION};
use crate::lock;

static LISTENER: Mutex<fn(&str)> = Mutex::new(|_| {});

/// Sets who hears of an upgrade besides `tracing`: for a front end whose users have no subscriber.
#[doc(hidden)]
pub fn on_upgrade(listener: fn(&str)) {
    *lock(&LISTENER) = listener;
}

pub(crate) fn announce_upgrade(store: impl Display) {
    let notice = format!(
        "store {store} was upgraded from format {FIRST_VERSION} to {VERSION}, which the first \
         release of drift-guard refuses: upgrade every other install that uses this store. The text of \
         delivered mail is now kept, up to log_bytes for each mailbox; set that to 0 to keep none"
    );
    tracing::warn!(target: "drift_guard", "{notice}");
    let listener = *lock(&LISTENER);
    listener(&notice);
}
