//! What all requests share.

use std::num::NonZeroU32;

use drift_guard_host::Mailboxes;
use tokio_util::sync::CancellationToken;

use super::bearer::Allowances;
use super::metrics::Metrics;
use crate::http::Limits;
use crate::notes::Notes;
use crate::tokens::Keyring;

pub(super) struct Api {
    pub mailboxes: Mailboxes,
    pub keyring: Keyring,
    pub allowances: Allowances,
    pub limits: Limits,
    pub metrics: Metrics,
    pub notes: Notes,
    pub stopping: CancellationToken,
}

impl Api {
    pub fn new(
        mailboxes: Mailboxes,
        limits: Limits,
        rate: NonZeroU32,
        notes: Notes,
        stopping: CancellationToken,
    ) -> Self {
        Self {
            keyring: Keyring::new(mailboxes.clone()),
            allowances: Allowances::new(rate, limits.body_bytes),
            metrics: Metrics::new(&mailboxes),
            mailboxes,
            limits,
            notes,
            stopping,
        }
    }
}
