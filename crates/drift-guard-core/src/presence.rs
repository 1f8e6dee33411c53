//! Which agent reads a mailbox.

use serde::{Deserialize, Serialize};

use crate::Timestamp;

/// The coding agent that reads a mailbox, or that last did. One that crashes cannot say so: whether
/// it still runs is a question for its machine, which `drift-guard-adapters` asks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Presence {
    /// What it is, such as `claude-code`.
    pub program: String,
    /// Its project's directory.
    pub directory: String,
    /// The name of its machine.
    pub host: String,
    /// Its process id there.
    pub pid: u32,
    /// Tells its process from any other that has had the same id.
    #[doc(hidden)]
    pub instance: String,
    /// Its own id for the conversation, if it gave one.
    pub session: Option<String>,
    /// How many of its subagents are running, if their tool calls look like its own.
    #[doc(hidden)]
    pub subagents: u32,
    /// When it was last at a boundary, to within a few seconds.
    pub last_seen: Timestamp,
    /// Whether it said that its session was over.
    pub left: bool,
}

impl Presence {
    /// The rest is for the caller to fill in. Outside the public contract.
    #[doc(hidden)]
    pub fn new(program: impl Into<String>, pid: u32) -> Self {
        Self {
            program: program.into(),
            directory: String::new(),
            host: String::new(),
            pid,
            instance: String::new(),
            session: None,
            subagents: 0,
            last_seen: Timestamp::from_millis(0),
            left: false,
        }
    }

    /// The labels by which a store finds this agent's mailbox.
    pub(crate) fn labels(&self) -> Vec<String> {
        Vec::new()
    }
}
