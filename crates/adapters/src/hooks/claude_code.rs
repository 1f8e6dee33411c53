//! Claude Code.

use drift_guard_core::Site;

use super::settings::Setup;
use super::{CodingAgent, EventNames};

/// Claude Code. The model reads a block as a system message, or in `<system-reminder>` tags.
pub static CLAUDE_CODE: CodingAgent = CodingAgent {
    name: "claude-code",
    // `PostToolUse` would run for each call of a batch, and not for one that failed.
    events: EventNames { after_tools: "PostToolBatch", prompt: "UserPromptSubmit", stop: "Stop" },
    sites: [Site::SystemReminder; 3],
    project_variable: Some("CLAUDE_PROJECT_DIR"),
    subagent_tool: None,
    survives: None,
    setup: Setup {
        directory: ".claude",
        file: "settings.json",
        user_directory: ("CLAUDE_CONFIG_DIR", ""),
        next_step: "Start Claude Code, or restart it. It runs hooks only in folders that you trust.",
        add_mcp: ["claude mcp add --scope user drift-guard --", "claude mcp add drift-guard --"],
    },
};
