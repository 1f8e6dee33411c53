//! What is taken to be bad, and how bad. One point is one extra model call.

use crate::traffic::agent::Class;
use crate::traffic::tally::Tally;

pub(super) struct Price {
    /// Its name in JSON.
    pub key: &'static str,
    pub what: &'static str,
    pub points: f64,
    pub count: fn(&Tally) -> usize,
}

pub(super) const PRICES: &[Price] = &[
    Price {
        key: "users_unread",
        what: "user's messages never read",
        points: 100.0,
        count: |it| it.unread(Class::User),
    },
    Price {
        key: "users_late",
        what: "user's messages read late",
        points: 10.0,
        count: |it| it.late(Class::User),
    },
    Price {
        key: "others_unread",
        what: "other messages never read",
        points: 10.0,
        count: |it| it.unread(Class::Other),
    },
    Price {
        key: "others_late",
        what: "other messages read late",
        points: 0.5,
        count: |it| it.late(Class::Other),
    },
    // One price for both, so that no bound is raised only to fill the context with an old flood.
    Price {
        key: "flood_missed",
        what: "flood messages late or unread",
        points: 0.02,
        count: |it| it.unread(Class::Flood) + it.late(Class::Flood),
    },
    Price {
        key: "extra_model_calls",
        what: "extra model calls",
        points: 1.0,
        count: |it| it.extra_calls,
    },
    Price {
        key: "excess_kib",
        what: "KiB beyond 8 KiB a request",
        points: 1.0,
        count: |it| it.excess_bytes.div_ceil(1024),
    },
    Price {
        key: "blocked_seconds",
        what: "seconds that senders wait",
        points: 0.1,
        count: |it| it.stalled.as_secs() as usize,
    },
];

/// So that a setting is not changed for a gain that is only noise.
pub(super) const POINTS_A_CHANGE: f64 = 5.0;
