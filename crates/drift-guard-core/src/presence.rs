//! Which agent reads a mailbox.

use std::hash::Hasher;

use serde::{Deserialize, Serialize};

use crate::Timestamp;

const HOUR_MILLIS: u64 = 3_600_000;
/// Hours in a label count down from here, so that the latest sorts first.
const LAST_HOUR: u64 = 99_999_999;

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
    /// Whether it was at work when it was last seen, if it has hooks that say so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub busy: Option<bool>,
    /// The file in which it logs its conversation.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transcript: Option<String>,
    /// What wakes it when it is idle.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waker: Option<Waker>,
}

/// The process that waits for an idle agent's mail, on that agent's machine. It wakes the agent once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waker {
    /// Its process id.
    pub pid: u32,
    /// As [`Presence::instance`].
    pub instance: String,
    /// Set from when the wake is counted until the agent's next event.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_fired: bool,
    /// Why the wake did not reach the agent. Before it has fired, the fault of the policy file that it
    /// waits to see corrected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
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
            busy: None,
            transcript: None,
            waker: None,
        }
    }
}

/// The labels by which a store finds an agent's mailbox. Outside the public contract.
#[doc(hidden)]
impl Presence {
    /// Starts the label of each agent that has not left. Those seen last sort first.
    pub const PRESENT: &'static str = "reader/present/";

    /// All its labels. While it stays, they change once an hour.
    pub fn labels(&self) -> Vec<String> {
        let labels = [self.present_label(), self.process_label(), self.session_label()];
        labels.into_iter().flatten().chain([Self::directory_label(&self.directory)]).collect()
    }

    pub fn directory_label(directory: &str) -> String {
        format!("reader/directory/{}", digest(directory))
    }

    pub fn process_label(&self) -> Option<String> {
        (self.pid != 0).then(|| format!("reader/process/{}/{}", self.pid, digest(&self.instance)))
    }

    pub fn session_label(&self) -> Option<String> {
        self.session.as_deref().map(|session| format!("reader/session/{}", digest(session)))
    }

    fn present_label(&self) -> Option<String> {
        let Self { pid, host, instance, .. } = self;
        let hour = LAST_HOUR.saturating_sub(self.last_seen.as_millis() / HOUR_MILLIS);
        let label = || format!("{}{hour:08}/{pid}/{host}/{instance}", Self::PRESENT);
        (!self.left).then(|| label().chars().filter(|c| !c.is_control()).take(256).collect())
    }

    /// As much of an agent as a [`PRESENT`](Self::PRESENT) label tells: enough to ask whether it
    /// may still run, without reading its mailbox.
    pub fn from_present_label(label: &str) -> Option<Self> {
        let mut parts = label.strip_prefix(Self::PRESENT)?.splitn(4, '/');
        let hour = LAST_HOUR.checked_sub(parts.next()?.parse().ok()?)?;
        let mut agent = Self::new("", parts.next()?.parse().ok()?);
        (agent.host, agent.instance) = (parts.next()?.into(), parts.next()?.into());
        agent.last_seen = Timestamp::from_millis((hour + 1) * HOUR_MILLIS);
        Some(agent)
    }
}

/// Short and printable, whatever the text.
fn digest(text: &str) -> String {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(text.as_bytes());
    format!("{:016x}", hasher.finish())
}
