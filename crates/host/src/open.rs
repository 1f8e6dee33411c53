//! The one place where a front end's mailboxes are put together.

use std::ffi::OsStr;
use std::sync::Arc;

use drift_guard_core::store::Store;
use drift_guard_core::{Mailbox, MailboxBuilder, Policy};

use crate::error::Result;
use crate::settings::Settings;

/// For a program that says everything itself: mailboxes in the store at `location`, or else in
/// memory. No variable and no policy file is read.
pub fn builder(location: Option<&OsStr>, settings: &Settings) -> Result<MailboxBuilder> {
    let store = location.map(drift_guard_store::open).transpose()?;
    Ok(builder_with(store, settings.over(None)?))
}

pub(crate) fn builder_with(
    store: Option<Arc<dyn Store>>,
    policy: Option<Policy>,
) -> MailboxBuilder {
    let mut builder = Mailbox::builder();
    if let Some(store) = store {
        builder = builder.store(store);
    }
    if let Some(policy) = policy {
        builder = builder.policy(policy);
    }
    builder
}
