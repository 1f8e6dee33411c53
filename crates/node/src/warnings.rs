//! What the package passes on to `process.emitWarning`.

use std::sync::Mutex;

use drift_guard_adapters::Outcome;
use drift_guard_core::Mailbox;
use drift_guard_core::store::Happening;
use napi_derive::napi;

use crate::lane::lock;

/// Each call collects them, so only a burst reaches this.
const MOST_WAITING: usize = 1000;

static WAITING: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub(crate) fn warn(text: String) {
    let mut waiting = lock(&WAITING);
    if waiting.len() < MOST_WAITING {
        waiting.push(text);
    }
}

/// The adapters go on without mail when the store is down, and the user has to hear of that.
pub(crate) fn warn_of_outage(mailbox: &Mailbox, outcome: &Outcome) {
    if let Outcome::StoreDown(error) = outcome {
        warn(format!("mail for {:?} waits until its store is back: {error}", mailbox.name()));
    }
}

/// From now on, also warns of an upgraded store, of look-alikes, and of mail that this process gives up.
#[napi(catch_unwind)]
pub fn start_warnings() {
    drift_guard_host::on_upgrade(|notice| warn(notice.into()));
    drift_guard_core::on_warning(|text| warn(text.into()));
    drift_guard_core::on_loss(|mailbox, Happening { seq, sender, fate, .. }| {
        warn(format!("message {} from {sender:?} to {mailbox:?} was not delivered: {fate}", seq.0));
    });
}

#[napi(catch_unwind)]
pub fn take_warnings() -> Vec<String> {
    std::mem::take(&mut lock(&WAITING))
}
