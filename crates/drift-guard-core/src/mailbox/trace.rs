//! The `tracing` events. They are sent after the lock is released, and hold no message text.

use tracing::{Level, debug, info};

use crate::rules::Effects;
use crate::{Fate, Refusal, Seq};

const TARGET: &str = "drift_guard";

#[inline]
pub(super) fn new_effects() -> Effects {
    Effects {
        fates: tracing::event_enabled!(target: TARGET, Level::INFO).then(Vec::new),
        ..Effects::default()
    }
}

pub(super) fn fates(mailbox: &str, fates: &[(Seq, Fate)]) {
    for &(Seq(seq), fate) in fates {
        match fate {
            Fate::Evicted(_) | Fate::Expired | Fate::Undeliverable => {
                info!(target: TARGET, mailbox, seq, fate = fate.as_str(), "message {fate}")
            }
            _ => debug!(target: TARGET, mailbox, seq, fate = fate.as_str(), "message {fate}"),
        }
    }
}

pub(super) fn duplicate(mailbox: &str, Seq(seq): Seq) {
    debug!(target: TARGET, mailbox, seq, fate = "duplicate", "message is a duplicate");
}

pub(super) fn refused(mailbox: &str, refusal: Refusal) {
    info!(target: TARGET, mailbox, fate = "refused", "message refused: {refusal}");
}
