//! Labels: short strings by which a mailbox is found among all others, without reading them.
//!
//! They follow from the head, and are stored data. A reader takes one as a hint, and checks.

use super::Head;
use crate::Timestamp;

/// When the mailbox needs a worker.
pub(crate) const DUE: &str = "due/";
/// When `forget_after` may remove the mailbox.
pub(crate) const FORGET: &str = "forget/";
/// The label of a mailbox that was stored before there were labels: due since ever, so that the
/// first worker looks at it, and gives it its own.
pub const UNSEEN: &str = "due/0000000000000000";

/// One label of one mailbox.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Labelled {
    /// The label.
    pub label: String,
    /// The mailbox's name.
    pub mailbox: String,
}

impl Labelled {
    /// The time in a label that [`timed`] made.
    pub(crate) fn time(&self) -> Timestamp {
        let digits = self.label.rsplit('/').next().unwrap_or_default();
        Timestamp::from_millis(u64::from_str_radix(digits, 16).unwrap_or(0))
    }
}

/// These sort by their time.
pub(crate) fn timed(prefix: &str, at: Timestamp) -> String {
    format!("{prefix}{:016x}", at.as_millis())
}

impl Head {
    /// All of the mailbox's labels.
    pub fn labels(&self) -> Vec<String> {
        let forget_at = (self.policy.forget_after.zip(self.used_at))
            .filter(|_| !self.holds_mail())
            .map(|(idle, used_at)| used_at.plus(idle))
            .map(|at| at.max(self.open_questions.until().unwrap_or(at)));
        let mut labels = self.presence.as_ref().map(|it| it.labels()).unwrap_or_default();
        labels.extend(self.due.map(|at| timed(DUE, at)));
        labels.extend(forget_at.map(|at| timed(FORGET, at)));
        labels
    }
}
