//! `drift-guard serve`: mail over HTTP, from senders who need not be trusted.

mod agents;
mod bearer;
mod draft;
mod events;
mod extract;
mod files;
mod gate;
mod hand_over;
mod inject;
mod messages;
mod metrics;
mod openapi;
mod questions;
mod routes;
mod schemas;
mod state;

use std::num::NonZeroU32;

use drift_guard_host::{Mailboxes, Result};

use self::state::Api;
use crate::http::{Limits, Listener};
use crate::notes::Notes;
use crate::tokens;

/// Runs the server until a signal stops it. Each token may make `rate` requests a second.
pub fn run(
    mailboxes: Mailboxes,
    listener: Listener,
    limits: Limits,
    rate: NonZeroU32,
    notes: Notes,
) -> Result<()> {
    match tokens::list(&mailboxes) {
        Ok(all) if all.is_empty() => {
            notes.say("there is no token yet (make one with `drift-guard token add NAME`)")
        }
        Ok(_) => {}
        // The store may only be starting, and /healthz says when it is there.
        Err(error) => notes.say(error),
    }
    listener.run(limits, &notes, |stopping| {
        routes::router(Api::new(mailboxes, limits, rate, notes.clone(), stopping).into())
    })
}
