//! What a token may do.

use drift_guard_core::Kind;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

/// Each list is of patterns for mailboxes' names. Its serialised form is stored data.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grants {
    /// The kind that it may claim, beside `peer`.
    pub kind: Kind,
    /// Where it may send.
    pub to: Vec<String>,
    /// Whose mail it may read, beside its own.
    pub read: Vec<String>,
    /// Whose mail it may take, and so read.
    pub take: Vec<String>,
}

impl Grants {
    pub(crate) fn may_claim(&self, kind: Kind) -> bool {
        kind == Kind::Peer || kind == self.kind
    }

    pub(crate) fn may_send_to(&self, agent: &str) -> bool {
        matches(&self.to, agent)
    }

    pub(crate) fn may_read(&self, agent: &str) -> bool {
        matches(&self.read, agent) || self.may_take(agent)
    }

    pub(crate) fn may_take(&self, agent: &str) -> bool {
        matches(&self.take, agent)
    }

    pub(crate) fn readable(&self) -> impl Iterator<Item = &str> {
        self.read.iter().chain(&self.take).map(String::as_str)
    }
}

fn matches(patterns: &[String], agent: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new(pattern).matches(agent))
}
