//! Telling this process what its own calls did. It happens after the lock is released, and holds no
//! message text.

use std::sync::OnceLock;

use tracing::{Level, debug, info};

use crate::store::Happening;
use crate::{Refusal, Seq};

const TARGET: &str = "drift_guard";

static ON_LOSS: OnceLock<fn(&str, &Happening)> = OnceLock::new();

/// Sets, once, who hears of each message that this process evicts, expires or finds undeliverable,
/// with its mailbox's name. For a front end whose users have no `tracing` subscriber. Outside the
/// public contract.
#[doc(hidden)]
pub fn on_loss(listener: fn(&str, &Happening)) {
    let _ = ON_LOSS.set(listener);
}

static ON_WARNING: OnceLock<fn(&str)> = OnceLock::new();

/// As [`on_loss`], for the warnings about look-alikes. Outside the public contract.
#[doc(hidden)]
pub fn on_warning(listener: fn(&str)) {
    let _ = ON_WARNING.set(listener);
}

pub(super) fn warning(mailbox: &str, text: &str) {
    tracing::warn!(target: TARGET, mailbox, "{text}");
    ON_WARNING.get().inspect(|listener| listener(&format!("mailbox {mailbox:?}: {text}")));
}

pub(super) fn wants_every_event() -> bool {
    tracing::event_enabled!(target: TARGET, Level::DEBUG)
}

pub(super) fn events(mailbox: &str, events: &[Happening]) {
    for event @ &Happening { seq: Seq(seq), fate, .. } in events {
        if fate.is_loss() {
            info!(target: TARGET, mailbox, seq, fate = fate.as_str(), "message {fate}");
            ON_LOSS.get().inspect(|listener| listener(mailbox, event));
        } else {
            debug!(target: TARGET, mailbox, seq, fate = fate.as_str(), "message {fate}");
        }
    }
}

pub(super) fn duplicate(mailbox: &str, Seq(seq): Seq) {
    debug!(target: TARGET, mailbox, seq, fate = "duplicate", "message is a duplicate");
}

pub(super) fn refused(mailbox: &str, refusal: Refusal) {
    info!(target: TARGET, mailbox, fate = "refused", "message refused: {refusal}");
}

pub(super) fn looping(mailbox: &str, Seq(seq): Seq, hops: u32) {
    tracing::warn!(target: TARGET, mailbox, seq, hops, "the exchange looks like a loop");
}
