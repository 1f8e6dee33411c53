//! Codex.

use std::collections::HashSet;

use drift_guard_core::Site;
use serde_json::Value;

use super::agent::{CodingAgent, EventNames};
use super::transcript::{Progress, ProviderError, Records, Trace, escape_brackets, holds};

/// Codex. The model reads a block as a developer message.
pub static CODEX: CodingAgent = CodingAgent {
    name: "codex",
    events: EventNames { after_tools: "PostToolUse", prompt: "UserPromptSubmit", stop: "Stop" },
    reports_whole_batches: false,
    sites: [Site::SystemReminder, Site::SystemReminder, Site::PendingUser],
    wakes_by_blocking: true,
    project_variable: None,
    subagent_tool: None,
    survives: |_, _| true,
    trace,
    writes_transcript_late: false,
    reported_error: |_, _| None,
};

/// Codex numbers the items of its history, and notes with each item of the model's how far its
/// request went. Order alone proves nothing: a call starts while its answer is still streaming.
fn trace(records: Records<'_>, block: &str) -> Trace {
    let in_a_wake = escape_brackets(&block.replace('&', "&amp;"));
    let has_block = |items: &Value| holds(items, block) || holds(items, &in_a_wake);
    let (mut trace, mut place, mut answers_without) = (Trace::default(), None, HashSet::new());
    for record in records {
        let (item, metadata) = (&record["payload"], &record["metadata"]);
        if let Some(number) = metadata["history_sequence"].as_u64() {
            if trace.progress == Progress::Unknown {
                trace.progress = Progress::Waiting;
            }
            if !is_the_models(item) {
                if place.is_none() && has_block(item) {
                    (place, trace.progress) = (Some(number), Progress::Waiting);
                }
            } else if metadata["compaction_output"] != true {
                let request_end = metadata["sampled_through_sequence"].as_u64();
                if place.is_some() && request_end >= place {
                    return Trace { progress: Progress::Read, ..trace };
                }
                answers_without.insert(request_end);
            }
        } else if place.is_some() {
            let compacted_away =
                record["type"] == "compacted" && !has_block(&item["replacement_history"]);
            if compacted_away || item["type"] == "thread_rolled_back" {
                (place, trace.progress) = (None, Progress::Dropped);
            } else if item["type"] == "task_complete" {
                trace.error = provider_error(&item["error"]).or(trace.error);
            }
        }
    }
    Trace { answers_without: answers_without.len(), ..trace }
}

fn is_the_models(item: &Value) -> bool {
    let kind = item["type"].as_str().unwrap_or_default();
    item["role"] == "assistant" || kind == "reasoning" || kind.ends_with("_call")
}

fn provider_error(error: &Value) -> Option<ProviderError> {
    let (kind, message) = (&error["codex_error_info"], &error["message"]);
    // Of a 400, and of no other failure, Codex keeps only the response's body.
    if kind == "other" && serde_json::from_str::<Value>(message.as_str()?).is_ok() {
        return ProviderError::new(&400.into(), message);
    }
    ProviderError::new(&kind.as_object()?.values().next()?["http_status_code"], message)
}
