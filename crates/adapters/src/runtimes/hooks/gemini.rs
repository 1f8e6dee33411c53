//! Gemini CLI.

use drift_guard_core::Site;
use serde_json::Value;

use super::agent::{CodingAgent, EventNames};

/// Gemini CLI. The model reads a block in `<hook_context>` tags, after a tool's output or a prompt.
pub static GEMINI: CodingAgent = CodingAgent {
    name: "gemini",
    events: EventNames { after_tools: "AfterTool", prompt: "BeforeAgent", stop: "AfterAgent" },
    sites: [Site::ToolResultAppendix, Site::PendingUser, Site::PendingUser],
    project_variable: None,
    subagent_tool: Some("invoke_agent"),
    survives: Some(survives),
};

/// Of a longer shell output, Gemini keeps this many characters from the start and from the end.
const SHELL_HEAD: usize = 8_000;
const SHELL_TAIL: usize = 32_000;
/// Of any result it then keeps the first 64 KiB, some of which go to its own notices.
const RESULT_BYTES: usize = 63 << 10;

/// Gemini adds the block to the tool's output, and only then shortens that. Of a tool that failed
/// it sends the error alone.
fn survives(event: &Value, block: &str) -> bool {
    let response = &event["tool_response"];
    if !response["error"].is_null() {
        return false;
    }
    let escapes = block.matches(['<', '>']).count() * ("&lt;".len() - 1);
    let added = "\n\n<hook_context></hook_context>".len() + block.len() + escapes;
    let output = &response["llmContent"];
    match output.as_str().filter(|_| event["tool_name"] == "run_shell_command") {
        Some(text) if text.len() + added > SHELL_HEAD + SHELL_TAIL => {
            let ends = text.chars().take(SHELL_HEAD).chain(text.chars().rev().take(SHELL_TAIL));
            let kept = ends.map(char::len_utf8).sum::<usize>().min(text.len());
            added <= SHELL_TAIL && kept + added <= RESULT_BYTES
        }
        _ => text_bytes(output) + added <= RESULT_BYTES,
    }
}

/// The size of the text in a string, a part or a list of them.
fn text_bytes(content: &Value) -> usize {
    match content {
        Value::String(text) => text.len(),
        Value::Array(parts) => parts.iter().map(|part| text_bytes(part) + 1).sum(),
        part => part["text"].as_str().map_or(0, str::len),
    }
}
