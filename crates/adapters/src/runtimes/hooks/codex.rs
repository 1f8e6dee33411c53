//! Codex.

use drift_guard_core::Site;

use super::agent::{CodingAgent, EventNames};

/// Codex. The model reads a block as a developer message.
pub static CODEX: CodingAgent = CodingAgent {
    name: "codex",
    events: EventNames { after_tools: "PostToolUse", prompt: "UserPromptSubmit", stop: "Stop" },
    sites: [Site::SystemReminder, Site::SystemReminder, Site::PendingUser],
    project_variable: None,
    subagent_tool: None,
    survives: None,
};
