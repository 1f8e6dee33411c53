//! Gemini CLI.

use std::time::SystemTime;
use std::{env, fs};

use drift_guard_core::Site;
use serde_json::Value;

use super::agent::{CodingAgent, EventNames};
use super::transcript::{Progress, ProviderError, Records, Trace, escape_brackets, holds};
use crate::json_text;

/// Gemini CLI. The model reads a block in `<hook_context>` tags, after a tool's output or a prompt.
pub static GEMINI: CodingAgent = CodingAgent {
    name: "gemini",
    events: EventNames { after_tools: "AfterTool", prompt: "BeforeAgent", stop: "AfterAgent" },
    reports_whole_batches: false,
    sites: [Site::ToolResultAppendix, Site::PendingUser, Site::PendingUser],
    wakes_by_blocking: true,
    project_variable: None,
    subagent_tool: Some("invoke_agent"),
    survives,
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

/// The records are messages, and edits that take messages back after an Esc or an error.
fn trace(records: Records<'_>, block: &str) -> Trace {
    let mut progress = Progress::Unknown;
    // The ids of the first message with the block, and of those after it.
    let mut since_block = Vec::new();
    for record in records {
        let removes_block = |ids: &Value| {
            ids.as_array().zip(since_block.first()).is_some_and(|(ids, id)| ids.contains(id))
        };
        let rewinds_past_block = |id: &Value| !since_block.iter().skip(1).any(|it| it == id);
        if record.get("$rewindTo").is_some_and(rewinds_past_block)
            || removes_block(&record["$patch"]["removeIds"])
        {
            since_block.clear();
            progress = Progress::Dropped;
        } else if is_new_answer(&record) {
            progress = if since_block.is_empty() { Progress::Dropped } else { Progress::Read };
            break;
        } else if !since_block.is_empty() {
            since_block.extend(record.get("id").cloned());
        } else if record["type"] == "user" {
            if has_block(&record["content"], block) {
                since_block.push(record["id"].clone());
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
fn is_new_answer(record: &Value) -> bool {
    record["type"] == "gemini" && record["model"].is_string() && record["toolCalls"].is_null()
}

/// Only a wake keeps its angle brackets.
fn has_block(content: &Value, block: &str) -> bool {
    holds(content, &escape_brackets(block)) || holds(content, block)
}

/// Under `--prompt` a failure is not in the transcript. It is always in the "full report" that
/// Gemini CLI points its user to, along with the request.
fn reported_error(block: &str, since: SystemTime) -> Option<ProviderError> {
    fs::read_dir(env::temp_dir()).ok()?.flatten().find_map(|entry| {
        entry.file_name().to_str().filter(|name| name.starts_with("gemini-client-error-Turn."))?;
        let is_new = |file: &fs::Metadata| file.modified().is_ok_and(|time| time >= since);
        entry.metadata().ok().filter(|file| file.is_file() && is_new(file))?;
        let report = json_text::parse(&fs::read_to_string(entry.path()).ok()?).ok()?;
        report["context"].as_array()?.last().filter(|message| has_block(message, block))?;
        let message = &report["error"]["message"];
        ProviderError::new(&json_text::parse(message.as_str()?).ok()?["error"]["code"], message)
    })
}
