//! What a mailbox records of who holds its name.

use drift_guard_core::Presence;

/// Starts the `session` of a subagent's record. The parent's name follows, so that one label finds
/// all of its subagents.
pub(super) const SUBAGENT_OF: &str = "subagent of ";

/// The name that an agent holds.
#[derive(Debug)]
pub struct Held {
    /// The mailbox's name.
    pub name: String,
    /// Whether the agent's hooks deliver its mail.
    pub has_hooks: bool,
    /// Whether one of its subagents runs, whose events cannot be told from its own.
    pub in_subagent: bool,
    /// If it has just claimed the name: those that it wanted more, but whose mailboxes are damaged.
    pub damaged: Vec<String>,
    /// What its mailbox records of it, unless it claimed no name.
    pub(super) record: Option<Presence>,
}

impl Held {
    /// Whether its record is of a session that has not ended.
    pub fn is_running(&self) -> bool {
        self.record.as_ref().is_some_and(|agent| !agent.left)
    }
}

pub(super) fn is_subagent(known: &Presence) -> bool {
    known.session.as_ref().is_some_and(|session| session.starts_with(SUBAGENT_OF))
}
