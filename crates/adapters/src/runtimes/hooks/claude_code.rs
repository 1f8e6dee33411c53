//! Claude Code.

use std::collections::HashSet;

use drift_guard_core::Site;
use serde_json::Value;

use super::agent::{CodingAgent, EventNames};
use super::transcript::{Progress, ProviderError, Records, Trace, holds};

/// Claude Code. The model reads a block as a system message, or in `<system-reminder>` tags.
pub static CLAUDE_CODE: CodingAgent = CodingAgent {
    name: "claude-code",
    // `PostToolUse` would run for each call of a batch, and not for one that failed.
    events: EventNames { after_tools: "PostToolBatch", prompt: "UserPromptSubmit", stop: "Stop" },
    reports_whole_batches: true,
    sites: [Site::SystemReminder; 3],
    // It would send the reason for a block twice, and show it as an error.
    wakes_by_blocking: false,
    project_variable: Some("CLAUDE_PROJECT_DIR"),
    subagent_tool: None,
    survives,
    trace,
    writes_transcript_late: true,
    reported_error: |_, _| None,
};

/// Under `--json-schema`, the model answers by calling this tool, and no request follows.
fn survives(event: &Value, _: &str) -> bool {
    let mut calls = event["tool_calls"].as_array().into_iter().flatten();
    calls.all(|call| call["tool_name"] != "StructuredOutput")
}

/// The records form a tree, and a request holds those on the way from the root to its answer. An
/// early Esc or a rewind starts a new branch, and a compaction a new root.
fn trace(records: Records<'_>, block: &str) -> Trace {
    let mut trace = Trace::default();
    let (mut with_block, mut below_block) = (HashSet::new(), HashSet::new());
    let mut answers_without = HashSet::new();
    for record in records.filter(|record| record["uuid"].is_string()) {
        let message = &record["message"];
        let mut is_below = below_block.contains(&record["parentUuid"]);
        if trace.progress == Progress::Unknown {
            trace.progress = Progress::Waiting;
        }
        if record["subtype"] == "compact_boundary" {
            let kept = record["compactMetadata"]["preservedMessages"]["uuids"].as_array();
            is_below = kept.into_iter().flatten().any(|id| with_block.contains(id));
            if !is_below && !with_block.is_empty() {
                below_block.clear();
                trace.progress = Progress::Dropped;
            }
        } else if record["type"] != "assistant" {
            if holds(&message["content"], block) || holds(&record["attachment"]["content"], block) {
                with_block.insert(record["uuid"].clone());
                (is_below, trace.progress) = (true, Progress::Waiting);
            }
        } else if message["model"] == "<synthetic>" {
            // Claude Code's own words, such as an error, in the model's place.
            if is_below {
                let text = &message["content"][0]["text"];
                trace.error = ProviderError::new(&record["apiErrorStatus"], text).or(trace.error);
            }
        } else if is_below {
            return Trace { progress: Progress::Read, ..trace };
        } else {
            answers_without.insert(message["id"].clone());
        }
        if is_below {
            below_block.insert(record["uuid"].clone());
        }
    }
    Trace { answers_without: answers_without.len(), ..trace }
}
