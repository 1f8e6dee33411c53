//! What one coding agent's hooks differ in from another's.

use std::env;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use drift_guard_core::Site;
use serde_json::Value;

use super::transcript::{ProviderError, Records, Trace};
use crate::json::Json;

type Outline = fn(Json<'_>) -> Value;

/// The adapter for one coding agent's hooks.
#[derive(Debug)]
pub struct CodingAgent {
    pub(super) name: &'static str,
    pub(super) events: EventNames,
    /// Whether its event after tools comes once for a batch of calls, and not for each call.
    pub(super) reports_whole_batches: bool,
    /// Where it puts a hook's text after tools, with a prompt, and in a wake.
    pub(super) sites: [Site; 3],
    /// Whether a hook can only wake it by blocking its stop.
    pub(super) wakes_by_blocking: bool,
    /// How it is woken when it is idle, if it can be.
    pub(super) idle_wake: Option<IdleWake>,
    /// Whether the run that sent an event ends by itself, with no person at a terminal.
    pub(super) is_headless: fn(transcript: &Path) -> bool,
    /// Whether its own files show a run to be over. One that fails or is interrupted sends no event.
    pub(super) has_stopped: fn(transcript: &Path, pid: u32) -> bool,
    /// The variable that names its project, if an event's `cwd` follows its shell around.
    pub(super) project_variable: Option<&'static str>,
    /// The tool that runs a subagent, if nothing else tells a subagent's events from its parent's.
    pub(super) subagent_tool: Option<&'static str>,
    /// How to follow its subagents, if their events name them.
    pub(super) subagents: Option<Subagents>,
    /// How far above its transcript the directory is that its tools read without asking the user.
    /// `None` if they read any.
    pub(super) readable_ancestor: Option<usize>,
    /// Whether a block that answers an event after tools can reach the model whole.
    pub(super) survives: fn(event: &Value, block: &str) -> bool,
    /// The large field that `survives` reads, and a small value that it takes for the same.
    pub(super) outline: Option<(&'static str, Outline)>,
    /// Whether a plugin of ours sends its events, and reports how each request went.
    pub(super) reports_requests: bool,
    /// Follows a block through its transcript.
    pub(super) trace: fn(Records<'_>, block: &str) -> Trace,
    /// Whether its transcript can be behind its events.
    pub(super) writes_transcript_late: bool,
    /// Why a request with the block failed, if it says so outside its transcript.
    pub(super) reported_error: fn(block: &str, since: SystemTime) -> Option<ProviderError>,
}

/// An agent's own means of starting a turn. The turn's prompt is [`WAKE_PROMPT`](super::WAKE_PROMPT),
/// and the hook of that prompt brings the mail.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub enum IdleWake {
    /// It runs `hook --waker` in the background, and starts a turn if that exits with 2.
    ByExit,
    /// Its own program does it, given these arguments for a session.
    ByCommand(fn(session: &str) -> Vec<&str>),
}

/// Its names for the events that can carry mail.
#[derive(Debug)]
pub(super) struct EventNames {
    pub(super) after_tools: &'static str,
    pub(super) prompt: &'static str,
    pub(super) stop: &'static str,
}

/// What an agent's transcripts tell of its subagents.
#[derive(Debug)]
pub(super) struct Subagents {
    /// A subagent's transcript, given the one that an event names.
    pub(super) transcript: fn(named: &Path, id: &str) -> Option<PathBuf>,
    /// Whether a subagent has ended, if this is the last of its records that says either way.
    pub(super) has_ended: fn(record: Json<'_>) -> Option<bool>,
}

impl CodingAgent {
    /// How it is woken when it is idle, if it can be.
    #[doc(hidden)]
    pub fn idle_wake(&self) -> Option<IdleWake> {
        self.idle_wake
    }

    /// Whether the files of the agent with that process id show that its run is over.
    #[doc(hidden)]
    pub fn has_stopped(&self, transcript: &Path, pid: u32) -> bool {
        (self.has_stopped)(transcript, pid)
    }

    /// Whether each of its running subagents has an address.
    #[doc(hidden)]
    pub fn names_subagents(&self) -> bool {
        self.subagents.is_some()
    }

    /// The project of the agent that started this process, if it says so in a variable.
    #[doc(hidden)]
    pub fn project_from_environment(&self) -> Option<PathBuf> {
        env::var_os(self.project_variable?).filter(|path| !path.is_empty()).map(PathBuf::from)
    }
}
