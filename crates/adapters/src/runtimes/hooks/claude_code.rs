//! Claude Code.

use drift_guard_core::Site;

use super::agent::{CodingAgent, EventNames};

/// Claude Code. The model reads a block as a system message, or in `<system-reminder>` tags.
pub static CLAUDE_CODE: CodingAgent = CodingAgent {
    name: "claude-code",
    // `PostToolUse` would run for each call of a batch, and not for one that failed.
    events: EventNames { after_tools: "PostToolBatch", prompt: "UserPromptSubmit", stop: "Stop" },
    sites: [Site::SystemReminder; 3],
    project_variable: Some("CLAUDE_PROJECT_DIR"),
    subagent_tool: None,
    survives: None,
};
