//! Codex.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use drift_guard_core::Site;
use drift_guard_system::Process;

use super::agent::{CodingAgent, EventNames, IdleWake, Subagents};
use super::transcript::{self, Progress, ProviderError, Records, Trace, escape_brackets, holds};
use super::wording::WAKE_PROMPT;
use crate::json::{Document, Json, Text};

/// Codex. The model reads a block as a developer message.
pub static CODEX: CodingAgent = CodingAgent {
    name: "codex",
    events: EventNames { after_tools: "PostToolUse", prompt: "UserPromptSubmit", stop: "Stop" },
    reports_whole_batches: false,
    sites: [Site::SystemReminder, Site::SystemReminder, Site::PendingUser],
    wakes_by_blocking: true,
    idle_wake: Some(IdleWake::ByCommand(|id| {
        vec!["queue", "--thread", id, "--message", WAKE_PROMPT]
    })),
    is_headless,
    has_stopped: |path, _| {
        transcript::last_records(path).find_map(|it| has_ended(it.json())) == Some(true)
    },
    project_variable: None,
    subagent_tool: None,
    subagents: Some(Subagents { transcript: subagent_transcript, has_ended }),
    readable_ancestor: None,
    survives: |_, _| true,
    outline: None,
    reports_requests: false,
    trace,
    writes_transcript_late: false,
    reported_error: |_, _| None,
};

/// `codex exec` may resume a session that began in a terminal, and a server may run its session.
fn is_headless(transcript: &Path) -> bool {
    let Some(codex) = Process::caller_of(std::process::id()) else { return false };
    let has_word = |words: &[&str]| codex.arguments().iter().any(|it| words.contains(&it.as_str()));
    let began_headless = || {
        let first = transcript::records(transcript, 0).next();
        first.is_some_and(|it| it.json().get("payload").get("source") == "exec")
    };
    has_word(&["exec", "e", "review"]) || (has_word(&["app-server"]) && began_headless())
}

/// A transcript is `YEAR/MONTH/DAY/rollout-TIME-ID.jsonl`. A subagent's is looked for on the day of
/// the one that the event names, and on the latest.
fn subagent_transcript(named: &Path, id: &str) -> Option<PathBuf> {
    let ending = format!("-{id}.jsonl");
    let is_it = |path: &PathBuf| path.to_string_lossy().ends_with(&ending);
    let within = |directory: &Path| {
        fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
    };
    let on_the_latest_day = || {
        let latest = |above: PathBuf, _| within(&above).filter(|path| path.is_dir()).max();
        within(&(0..3).try_fold(named.ancestors().nth(4)?.to_owned(), latest)?).find(is_it)
    };
    Some(named.to_owned())
        .filter(is_it)
        .or_else(|| within(named.parent()?).find(is_it))
        .or_else(on_the_latest_day)
}

fn has_ended(record: Json<'_>) -> Option<bool> {
    match &*record.get("payload").get("type").as_str()? {
        "task_complete" | "turn_aborted" => Some(true),
        "task_started" => Some(false),
        _ => None,
    }
}

/// Codex numbers the items of its history, and notes with each item of the model's how far its
/// request went. Order alone proves nothing: a call starts while its answer is still streaming.
fn trace(records: Records<'_>, block: &str) -> Trace {
    let in_a_wake = escape_brackets(&block.replace('&', "&amp;"));
    let has_block = |items: Json<'_>| holds(items, block) || holds(items, &in_a_wake);
    let (mut trace, mut place, mut answers_without) = (Trace::default(), None, HashSet::new());
    for record in records {
        let record = record.json();
        let (item, metadata) = (record.get("payload"), record.get("metadata"));
        if let Some(number) = metadata.get("history_sequence").shallow().as_u64() {
            if trace.progress == Progress::Unknown {
                trace.progress = Progress::Waiting;
            }
            if !is_the_models(item) {
                if place.is_none() && has_block(item) {
                    (place, trace.progress) = (Some(number), Progress::Waiting);
                }
            } else if !metadata.get("compaction_output").is_true() {
                let request_end = metadata.get("sampled_through_sequence").shallow().as_u64();
                if place.is_some() && request_end >= place {
                    return Trace { progress: Progress::Read, ..trace };
                }
                answers_without.insert(request_end);
            }
        } else if place.is_some() {
            let compacted_away =
                record.get("type") == "compacted" && !has_block(item.get("replacement_history"));
            if compacted_away || item.get("type") == "thread_rolled_back" {
                (place, trace.progress) = (None, Progress::Dropped);
            } else if item.get("type") == "task_complete" {
                trace.error = provider_error(item.get("error")).or(trace.error);
            }
        }
    }
    Trace { answers_without: answers_without.len(), ..trace }
}

fn is_the_models(item: Json<'_>) -> bool {
    let kind = item.get("type").as_str().unwrap_or_default();
    item.get("role") == "assistant" || kind == "reasoning" || kind.ends_with("_call")
}

fn provider_error(error: Json<'_>) -> Option<ProviderError> {
    let (kind, message) = (error.get("codex_error_info"), error.get("message"));
    // Of a 400, and of no other failure, Codex keeps only the response's body.
    if kind == "other" && Text::parse_strictly(message.as_str()?).is_some() {
        return ProviderError::new(Json::Value(&400.into()), message);
    }
    ProviderError::new(kind.members().next()?.1.get("http_status_code"), message)
}
