//! What one coding agent's hooks differ in from another's.

use std::env;
use std::path::PathBuf;

use drift_guard_core::Site;
use serde_json::Value;

/// The adapter for one coding agent's hooks.
#[derive(Debug)]
pub struct CodingAgent {
    pub(super) name: &'static str,
    pub(super) events: EventNames,
    /// Where it puts a hook's text after tools, with a prompt, and in a wake.
    pub(super) sites: [Site; 3],
    /// The variable that names its project, if an event's `cwd` follows its shell around.
    pub(super) project_variable: Option<&'static str>,
    /// The tool that runs a subagent, if nothing else tells a subagent's events from its parent's.
    pub(super) subagent_tool: Option<&'static str>,
    /// Whether a block outlasts what the agent does to the tool result of an event, if it joins it.
    pub(super) survives: Option<fn(event: &Value, block: &str) -> bool>,
}

/// Its names for the events that can carry mail.
#[derive(Debug)]
pub(super) struct EventNames {
    pub(super) after_tools: &'static str,
    pub(super) prompt: &'static str,
    pub(super) stop: &'static str,
}

impl CodingAgent {
    /// The project of the agent that started this process, if it says so in a variable.
    #[doc(hidden)]
    pub fn project_from_environment(&self) -> Option<PathBuf> {
        env::var_os(self.project_variable?).filter(|path| !path.is_empty()).map(PathBuf::from)
    }
}
