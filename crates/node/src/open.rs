//! From a store's location and a policy's settings to mailboxes. None of this does I/O.

use std::collections::HashMap;
use std::ffi::OsStr;

use drift_guard_core::{MailboxBuilder, Policy};
use drift_guard_host as host;
use napi_derive::napi;

use crate::fault::thrown;

pub(crate) fn builder(
    store: Option<&str>,
    settings: HashMap<String, String>,
) -> napi::Result<MailboxBuilder> {
    host::builder(store.map(OsStr::new), &settings.into_iter().collect()).map_err(thrown)
}

#[napi(catch_unwind)]
pub fn default_store() -> napi::Result<String> {
    host::default_location().map_err(|error| thrown(host::Error::from(error)))
}

#[napi(catch_unwind)]
pub fn setting_names() -> Vec<&'static str> {
    Policy::SETTINGS.to_vec()
}
