//! One mode's figures for some traffic.

use drift_guard_core::{Leftover, Policy, WakeIdle};
use serde::Serialize;

use super::agent::Class;
use super::tally::Tally;
use crate::{Mode, Outcome, Row, SenderRow};

/// The figures of all agents in one mode.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TrafficRow {
    /// What a scenario's row has too. `bytes_injected` is the sum over all requests.
    #[serde(flatten)]
    pub row: Row,
    /// The setting, under [`Mode::DriftGuard`].
    pub leftover: Option<Leftover>,
    /// Likewise.
    pub wake_idle: Option<WakeIdle>,
    /// The user's messages that no request held, but for duplicates and replaced ones.
    pub users_unread: usize,
    /// The user's messages that were read late.
    pub users_late: usize,
    /// All messages that were read late.
    pub late: usize,
    /// From sending to reading, over the delivered messages.
    pub mean_wait_ms: Option<u64>,
    /// The most new mail in one request, with its framing.
    pub largest_request_bytes: usize,
    /// How long senders waited for room, in all.
    pub senders_blocked_ms: u64,
}

impl TrafficRow {
    pub(super) fn new(
        name: &str,
        (mode, policy): (Mode, &Policy),
        sum: &Tally,
        senders: Vec<SenderRow>,
    ) -> Self {
        let policy = (mode == Mode::DriftGuard).then_some(policy);
        let row = Row {
            scenario: name.to_owned(),
            mode,
            policy: policy.map(|it| it.overflow),
            model_calls: sum.calls,
            extra_model_calls: sum.extra_calls,
            tool_calls_thrown_away: 0,
            sent: sum.sent,
            delivered: sum.delivered,
            refused: sum.count(Outcome::Refused),
            evicted: sum.count(Outcome::Evicted),
            held: sum.count(Outcome::Held),
            blocked: sum.count(Outcome::Blocked),
            returned: sum.count(Outcome::Returned),
            duplicates: sum.count(Outcome::Duplicate),
            superseded: sum.count(Outcome::Superseded),
            expired: sum.count(Outcome::Expired),
            lost_silently: sum.count(Outcome::Accepted) - sum.delivered,
            bytes_injected: sum.bytes,
            steps_of_delay: sum.longest_delay,
            senders,
        };
        let mean_wait = sum.total_wait.as_millis().checked_div(sum.delivered as u128);
        Self {
            row,
            leftover: policy.map(|it| it.leftover),
            wake_idle: policy.map(|it| it.wake_idle),
            users_unread: sum.unread(Class::User),
            users_late: sum.late(Class::User),
            late: [Class::User, Class::Other, Class::Flood].map(|it| sum.late(it)).iter().sum(),
            mean_wait_ms: mean_wait.map(|millis| millis as u64),
            largest_request_bytes: sum.largest_request,
            senders_blocked_ms: sum.stalled.as_millis() as u64,
        }
    }
}
