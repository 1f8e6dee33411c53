//! Coding agents that run a command at each boundary: Claude Code, Codex and Gemini CLI.
//!
//! The agent writes an event to the command's stdin and reads an answer from its stdout. So here
//! the transcript is the event, and placing mail replaces it with the answer.
//!
//! ```
//! use drift_guard_adapters::{BoundaryHook, hooks::CLAUDE_CODE};
//! use drift_guard_core::{Mailbox, Message};
//!
//! let mailbox = Mailbox::default();
//! mailbox.send(Message::new("ci", "main moved"))?;
//!
//! let mut event = serde_json::json!({"hook_event_name": "PostToolBatch"});
//! CLAUDE_CODE.deliver(&mailbox, &mut event)?;
//! let block = event["hookSpecificOutput"]["additionalContext"].as_str().unwrap();
//! assert!(block.ends_with("\n- from ci: main moved"));
//! # Ok::<(), drift_guard_adapters::Error>(())
//! ```
//!
//! The hidden items serve the `drift-guard` command, and are outside the public contract.

mod claude_code;
mod codex;
mod event;
mod gemini;
mod liveness;
#[doc(hidden)]
pub mod naming;
mod process;
mod protocol;
#[doc(hidden)]
pub mod settings;
mod wording;

use drift_guard_core::Site;
use serde_json::Value;

pub use claude_code::CLAUDE_CODE;
pub use codex::CODEX;
#[doc(hidden)]
pub use event::Event;
pub use gemini::GEMINI;
pub use liveness::is_live;
#[doc(hidden)]
pub use wording::HookWording;

/// The adapter for one coding agent's hooks.
#[derive(Debug)]
pub struct CodingAgent {
    name: &'static str,
    events: EventNames,
    /// Where it puts a hook's text after tools, with a prompt, and in a wake.
    sites: [Site; 3],
    /// The variable that names its project, if an event's `cwd` follows its shell around.
    project_variable: Option<&'static str>,
    /// The tool that runs a subagent, if nothing else tells a subagent's events from its parent's.
    subagent_tool: Option<&'static str>,
    /// Whether a block outlasts what the agent does to the tool result of an event, if it joins it.
    survives: Option<fn(event: &Value, block: &str) -> bool>,
    setup: settings::Setup,
}

/// Its names for the events that can carry mail.
#[derive(Debug)]
struct EventNames {
    after_tools: &'static str,
    prompt: &'static str,
    stop: &'static str,
}

static ALL: [&CodingAgent; 3] = [&CLAUDE_CODE, &CODEX, &GEMINI];

impl CodingAgent {
    /// The coding agent of that name, in any letter case.
    pub fn named(name: &str) -> crate::Result<&'static Self> {
        crate::by_name::position("coding agent", name, &Self::names()).map(|index| ALL[index])
    }

    /// The names that [`named`](Self::named) knows.
    pub fn names() -> Vec<&'static str> {
        ALL.iter().map(|agent| agent.name).collect()
    }
}
