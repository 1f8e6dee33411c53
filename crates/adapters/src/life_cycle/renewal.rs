//! Keeping a batch in flight through a model call that outlasts its lease.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use drift_guard_core::{Mailbox, Receipt};

/// So that two renewals in a row can fail.
const RENEWALS_PER_LEASE: u32 = 3;
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);

/// Renews a lease until it is dropped, or the batch is no longer in flight.
///
/// It is a thread of its own, which works under any runtime and after a fork. There is one only
/// while a request with new mail waits for its first output.
#[derive(Debug)]
pub(super) struct Renewal {
    _stop_on_drop: Sender<()>,
}

impl Renewal {
    pub fn start(mailbox: Mailbox, receipt: Receipt, mut lease: Duration) -> Self {
        let (stop, stopped) = mpsc::channel();
        let renew = move || {
            while stopped.recv_timeout((lease / RENEWALS_PER_LEASE).max(SHORTEST_PAUSE))
                == Err(RecvTimeoutError::Timeout)
            {
                match mailbox.renew(&receipt) {
                    Ok(Some(current)) => lease = current,
                    Ok(None) => return,
                    Err(error) => {
                        tracing::warn!(target: "drift_guard", mailbox = mailbox.name(), %error, "a lease could not be renewed");
                    }
                }
            }
        };
        if let Err(error) = thread::Builder::new().name("drift-guard lease".into()).spawn(renew) {
            tracing::warn!(target: "drift_guard", %error, "a lease will not be renewed");
        }
        Self { _stop_on_drop: stop }
    }
}
