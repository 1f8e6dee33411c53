//! Claude Code.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use drift_guard_core::Site;
use serde_json::{Value, json};

use super::agent::{CodingAgent, EventNames, IdleWake, Subagents};
use super::transcript::{Progress, ProviderError, Records, Trace, holds};
use crate::json::{Document, Json};

/// Claude Code. The model reads a block as a system message, or in `<system-reminder>` tags.
pub static CLAUDE_CODE: CodingAgent = CodingAgent {
    name: "claude-code",
    // `PostToolUse` would run for each call of a batch, and not for one that failed.
    events: EventNames { after_tools: "PostToolBatch", prompt: "UserPromptSubmit", stop: "Stop" },
    reports_whole_batches: true,
    sites: [Site::SystemReminder; 3],
    // It would send the reason for a block twice, and show it as an error.
    wakes_by_blocking: false,
    idle_wake: Some(IdleWake::ByExit),
    is_headless: |_| env::var_os("CLAUDE_CODE_ENTRYPOINT").is_some_and(|it| it != "cli"),
    has_stopped,
    project_variable: Some("CLAUDE_PROJECT_DIR"),
    subagent_tool: None,
    subagents: Some(Subagents { transcript: subagent_transcript, has_ended }),
    readable_ancestor: Some(1),
    survives,
    outline: Some(("tool_calls", outline)),
    reports_requests: false,
    trace,
    writes_transcript_late: true,
    reported_error: |_, _| None,
};

/// Under `--json-schema`, the model answers by calling this tool, and no request follows.
const ANSWER_TOOL: &str = "StructuredOutput";

fn survives(event: &Value, _: &str) -> bool {
    let mut calls = event["tool_calls"].as_array().into_iter().flatten();
    calls.all(|call| call["tool_name"] != ANSWER_TOOL)
}

fn outline(calls: Json<'_>) -> Value {
    let answer = calls.elements().find(|call| call.get("tool_name") == ANSWER_TOOL);
    answer.map(|_| json!({"tool_name": ANSWER_TOOL})).into_iter().collect()
}

/// An Esc before the first output leaves nothing in the transcript, `projects/PROJECT/ID.jsonl`. But
/// each process keeps its state beside that.
fn has_stopped(transcript: &Path, pid: u32) -> bool {
    let file = transcript.ancestors().nth(3).map(|it| it.join(format!("sessions/{pid}.json")));
    let state = file.and_then(|file| serde_json::from_slice::<Value>(&fs::read(file).ok()?).ok());
    state.is_some_and(|state| state["status"] == "idle")
}

/// A subagent's events name its parent's transcript.
fn subagent_transcript(parents: &Path, id: &str) -> Option<PathBuf> {
    Some(parents.with_extension("").join("subagents").join(format!("agent-{id}.jsonl")))
}

fn has_ended(record: Json<'_>) -> Option<bool> {
    let message = record.member("message")?;
    let text = message.pointer("/content/0/text").and_then(Json::as_str).unwrap_or_default();
    Some(match record.get("type") == "assistant" {
        true => message.get("stop_reason") == "end_turn" || message.get("model") == "<synthetic>",
        false => text.starts_with("[Request interrupted by user"),
    })
}

/// The records form a tree, and a request holds those on the way from the root to its answer. An
/// early Esc or a rewind starts a new branch, and a compaction a new root.
fn trace(records: Records<'_>, block: &str) -> Trace {
    let mut trace = Trace::default();
    let (mut with_block, mut below_block) = (HashSet::new(), HashSet::new());
    let mut answers_without = HashSet::new();
    for record in records {
        let record = record.json();
        if !record.get("uuid").is_string() {
            continue;
        }
        let message = record.get("message");
        let mut is_below = below_block.contains(&record.get("parentUuid").shallow());
        if trace.progress == Progress::Unknown {
            trace.progress = Progress::Waiting;
        }
        if record.get("subtype") == "compact_boundary" {
            let mut kept =
                record.get("compactMetadata").get("preservedMessages").get("uuids").elements();
            is_below = kept.any(|id| with_block.contains(&id.shallow()));
            if !is_below && !with_block.is_empty() {
                below_block.clear();
                trace.progress = Progress::Dropped;
            }
        } else if record.get("type") != "assistant" {
            if holds(message.get("content"), block)
                || holds(record.get("attachment").get("content"), block)
            {
                with_block.insert(record.get("uuid").shallow());
                (is_below, trace.progress) = (true, Progress::Waiting);
            }
        } else if message.get("model") == "<synthetic>" {
            // Claude Code's own words, such as an error, in the model's place.
            if is_below {
                let text = message.pointer("/content/0/text").unwrap_or(Json::NULL);
                trace.error =
                    ProviderError::new(record.get("apiErrorStatus"), text).or(trace.error);
            }
        } else if is_below {
            return Trace { progress: Progress::Read, ..trace };
        } else {
            answers_without.insert(message.get("id").shallow());
        }
        if is_below {
            below_block.insert(record.get("uuid").shallow());
        }
    }
    Trace { answers_without: answers_without.len(), ..trace }
}
