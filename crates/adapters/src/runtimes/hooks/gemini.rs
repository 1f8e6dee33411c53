//! Gemini CLI.

use std::time::SystemTime;
use std::{env, fs};

use drift_guard_core::Site;
use serde_json::{Value, json};

use super::agent::{CodingAgent, EventNames};
use super::transcript::{Progress, ProviderError, Records, Trace, escape_brackets, holds};
use crate::json::{Document, Json, Text};

/// Gemini CLI. The model reads a block in `<hook_context>` tags, after a tool's output or a prompt.
pub static GEMINI: CodingAgent = CodingAgent {
    name: "gemini",
    events: EventNames { after_tools: "AfterTool", prompt: "BeforeAgent", stop: "AfterAgent" },
    reports_whole_batches: false,
    sites: [Site::ToolResultAppendix, Site::PendingUser, Site::PendingUser],
    wakes_by_blocking: true,
    idle_wake: None,
    is_headless: |_| false,
    has_stopped: |_, _| false,
    project_variable: None,
    subagent_tool: Some("invoke_agent"),
    subagents: None,
    readable_ancestor: Some(2),
    survives,
    outline: Some(("tool_response", outline)),
    reports_requests: false,
    trace,
    writes_transcript_late: false,
    reported_error,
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
        _ => text_bytes(output.into()) + added <= RESULT_BYTES,
    }
}

/// The size of the text in a string, a part or a list of them.
fn text_bytes(content: Json<'_>) -> usize {
    if content.is_array() {
        return content.elements().map(|part| text_bytes(part) + 1).sum();
    }
    content.as_str().or_else(|| content.get("text").as_str()).map_or(0, |text| text.len())
}

/// Parts become one, with as much text as they have or as is too much.
fn outline(response: Json<'_>) -> Value {
    let output = response.get("llmContent");
    let as_one_part = || json!({"text": " ".repeat(text_bytes(output).min(RESULT_BYTES))});
    let output = if output.is_string() { output.shallow() } else { as_one_part() };
    let error = (!response.get("error").is_null()).then_some(true);
    [("llmContent", output), ("error", error.into())].into_iter().collect()
}

/// The records are messages, and edits that take messages back after an Esc or an error.
fn trace(records: Records<'_>, block: &str) -> Trace {
    let mut progress = Progress::Unknown;
    // The ids of the first message with the block, and of those after it.
    let mut since_block = Vec::new();
    for record in records {
        let record = record.json();
        let removes_block = |ids: Json<'_>| {
            since_block.first().is_some_and(|first| ids.elements().any(|id| id.equals(first)))
        };
        let rewinds_past_block = |id: Json<'_>| !since_block.iter().skip(1).any(|it| id.equals(it));
        if record.member("$rewindTo").is_some_and(rewinds_past_block)
            || removes_block(record.get("$patch").get("removeIds"))
        {
            since_block.clear();
            progress = Progress::Dropped;
        } else if is_new_answer(record) {
            progress = if since_block.is_empty() { Progress::Dropped } else { Progress::Read };
            break;
        } else if !since_block.is_empty() {
            since_block.extend(record.member("id").map(Json::shallow));
        } else if record.get("type") == "user" {
            if has_block(record.get("content"), block) {
                since_block.push(record.get("id").shallow());
            }
            if progress == Progress::Unknown {
                progress = Progress::Waiting;
            }
        }
    }
    Trace { progress, ..Trace::default() }
}

/// Gemini CLI writes an answer again with its calls, and again with their results. The words that
/// it puts in the model's mouth name no model.
fn is_new_answer(record: Json<'_>) -> bool {
    record.get("type") == "gemini"
        && record.get("model").is_string()
        && record.get("toolCalls").is_null()
}

/// Only a wake keeps its angle brackets.
fn has_block(content: Json<'_>, block: &str) -> bool {
    holds(content, &escape_brackets(block)) || holds(content, block)
}

/// Under `--prompt` a failure is not in the transcript. It is always in the "full report" that
/// Gemini CLI points its user to, along with the request.
fn reported_error(block: &str, since: SystemTime) -> Option<ProviderError> {
    fs::read_dir(env::temp_dir()).ok()?.flatten().find_map(|entry| {
        entry.file_name().to_str().filter(|name| name.starts_with("gemini-client-error-Turn."))?;
        let is_new = |file: &fs::Metadata| file.modified().is_ok_and(|time| time >= since);
        entry.metadata().ok().filter(|file| file.is_file() && is_new(file))?;
        let report = Text::parse(fs::read_to_string(entry.path()).ok()?).ok()?;
        let report = report.json();
        report.get("context").elements().last().filter(|message| has_block(*message, block))?;
        let message = report.get("error").get("message");
        ProviderError::new(
            Text::parse(message.as_str()?).ok()?.json().get("error").get("code"),
            message,
        )
    })
}
