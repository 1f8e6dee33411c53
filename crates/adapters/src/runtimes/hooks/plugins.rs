//! OpenCode and pi. They have no hooks, so a plugin of ours runs the command for them.
//!
//! A plugin asks for mail just before each request of the working model, and then reports that
//! request as `Answered` or `Failed`. It saves a block in the conversation only if it was answered.

use drift_guard_core::Site;

use super::agent::{CodingAgent, EventNames, IdleWake};
use super::transcript::Trace;

/// OpenCode, with the plugin that `drift-guard install` writes.
pub static OPENCODE: CodingAgent = with_plugin("opencode");

/// pi, with the extension that `drift-guard install` writes.
pub static PI: CodingAgent = with_plugin("pi");

const fn with_plugin(name: &'static str) -> CodingAgent {
    CodingAgent {
        name,
        events: EventNames { after_tools: "AfterTools", prompt: "Prompt", stop: "Stop" },
        reports_whole_batches: true,
        sites: [Site::ToolResultAppendix, Site::PendingUser, Site::PendingUser],
        wakes_by_blocking: false,
        idle_wake: Some(IdleWake::ByExit),
        // The plugin starts no waker in such a run, and reports the end of every run.
        is_headless: |_| false,
        has_stopped: |_, _| false,
        project_variable: None,
        subagent_tool: None,
        subagents: None,
        readable_ancestor: None,
        survives: |_, _| true,
        outline: None,
        reports_requests: true,
        trace: |_, _| Trace::default(),
        writes_transcript_late: false,
        reported_error: |_, _| None,
    }
}
