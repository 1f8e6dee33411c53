//! A mailbox's figures.

use serde::{Deserialize, Serialize};

use crate::{Policy, Presence, Timestamp};

/// Totals since the mailbox was created.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Counters {
    /// Sends that were accepted. Equal to the pending and in-flight messages plus the seven final
    /// fates below.
    pub queued: u64,
    /// Sends that were duplicates.
    pub duplicates: u64,
    /// Sends that the policy refused.
    pub refused: u64,
    /// Messages delivered.
    pub delivered: u64,
    /// Messages superseded.
    pub superseded: u64,
    /// Messages evicted.
    pub evicted: u64,
    /// Messages expired.
    pub expired: u64,
    /// Messages returned.
    pub returned: u64,
    /// Messages that the provider would not accept. JSON has this field only if there are some.
    #[serde(skip_serializing_if = "is_zero")]
    pub undeliverable: u64,
    /// Messages taken back. JSON has this field only if there are some.
    #[serde(skip_serializing_if = "is_zero")]
    pub cancelled: u64,
    /// Extra turns spent under `leftover = wake` and `wake_idle`.
    pub wakes: u64,
    /// Look-alikes that were removed from tool output. JSON has this field only if there are some.
    #[serde(skip_serializing_if = "is_zero")]
    pub look_alikes_removed: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// The requests in a row that a proxy sent on without the mail that was waiting.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PassedOver {
    /// How many.
    pub requests: u64,
    /// Why the last of them got no mail.
    pub reason: String,
    /// When that one came.
    pub at: Timestamp,
}

/// A mailbox at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Status {
    /// The mailbox's name.
    pub agent: String,
    /// Messages waiting for a boundary.
    pub pending: usize,
    /// Messages taken and not yet committed.
    pub in_flight: usize,
    /// What both count toward `max_bytes`.
    pub bytes: usize,
    /// Totals since the mailbox was created.
    #[serde(flatten)]
    pub counters: Counters,
    /// The age of the oldest pending message.
    pub oldest_age_ms: Option<u64>,
    /// When an agent last looked for mail, to within a few seconds. Shared mailboxes only.
    pub last_read: Option<Timestamp>,
    /// The coding agent that reads it, or that last did.
    #[serde(default)]
    pub presence: Option<Box<Presence>>,
    /// The most bytes that its reader can carry at one boundary, if that reader has said so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reader_limit: Option<usize>,
    /// Set while mail waits, if a proxy has passed over the agent's latest requests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passed_over: Option<Box<PassedOver>>,
    /// Wakes since its user last spoke.
    #[doc(hidden)]
    #[serde(skip)]
    pub wakes_in_a_row: usize,
    /// Whether it refuses new mail.
    pub closed: bool,
    /// The policy in force.
    pub policy: Policy,
}
