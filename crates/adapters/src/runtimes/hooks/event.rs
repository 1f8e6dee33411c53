//! Reading what an agent tells its hook.

use std::collections::HashMap;
use std::hash::Hasher;
use std::path::PathBuf;

use drift_guard_core::Site;
use fnv::FnvHasher;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::agent::CodingAgent;
use super::moment::Moment;
use super::wording::NOTICE;
use crate::{Error, Result, json_text};

/// All that is read of an event, besides [`IDS`] and a tool result that the mail has to join.
const FIELDS: &[&str] = &[
    "hook_event_name",
    "session_id",
    "transcript_path",
    "cwd",
    "source",
    "agent_id",
    "tool_name",
    "prompt",
    "prompt_response",
    "last_assistant_message",
    "stop_hook_active",
];
/// Each of the agents' events has one of these, which helps to tell it from the next.
const IDS: &[&str] = &["prompt_id", "turn_id", "tool_use_id", "tool_calls", "timestamp"];

/// What an agent wrote to its hook's stdin.
#[derive(Debug)]
pub struct Event {
    /// Who sent it.
    pub agent: &'static CodingAgent,
    /// What it means.
    pub moment: Moment,
    pub(super) fields: Value,
}

/// A call of a batch, without its arguments and its result.
#[derive(Deserialize, Serialize)]
struct Call {
    tool_name: Option<String>,
    tool_use_id: Option<String>,
}

impl Event {
    /// Reads an event. The fields that it does not need are skipped, however large or deep.
    pub fn parse(agent: &'static CodingAgent, stdin: &[u8]) -> Result<Self> {
        let text = String::from_utf8_lossy(stdin);
        let members: HashMap<String, &RawValue> =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(Error::Json)?;
        let joins_result = agent.sites[0] == Site::ToolResultAppendix;
        let wanted = FIELDS.iter().chain(IDS).chain(joins_result.then_some(&"tool_response"));
        let mut fields = Map::new();
        for (&key, raw) in wanted.filter_map(|key| Some((key, members.get(*key)?.get()))) {
            let value = match key {
                "tool_calls" => json!(serde_json::from_str::<Vec<Call>>(raw).ok()),
                _ => json_text::parse(raw)?,
            };
            fields.insert(key.into(), value);
        }
        let fields = Value::Object(fields);
        Ok(Self { agent, moment: agent.moment(&fields)?, fields })
    }

    pub(super) fn text(&self, field: &str) -> Option<&str> {
        self.fields[field].as_str().filter(|text| !text.is_empty())
    }

    /// The agent's own id for the conversation.
    pub fn session(&self) -> Option<&str> {
        self.text("session_id")
    }

    /// The agent's project.
    pub fn project(&self) -> Option<PathBuf> {
        self.agent.project_from_environment().or(self.text("cwd").map(PathBuf::from))
    }

    /// The agent's own id for the run. A prompt that is typed during a run has that run's.
    pub(super) fn run(&self) -> Option<&str> {
        self.text("prompt_id").or(self.text("turn_id"))
    }

    /// The same for each hook that gets this event, if it has any id.
    pub(super) fn fingerprint(&self) -> Option<u64> {
        IDS.iter().any(|id| !self.fields[id].is_null()).then(|| {
            let mut hasher = FnvHasher::default();
            hasher.write(self.fields.to_string().as_bytes());
            hasher.finish()
        })
    }

    /// Whether a session starts for this reason.
    pub(super) fn starts_from(&self, source: &str) -> bool {
        matches!(self.moment, Moment::Start { .. }) && self.fields["source"] == source
    }

    /// Gemini CLI takes a wake for a prompt.
    pub(super) fn is_wake_as_prompt(&self) -> bool {
        self.moment == Moment::Prompt && self.text("prompt").is_some_and(|it| it.contains(NOTICE))
    }

    /// Whether it comes only once the model has answered a request.
    pub(super) fn follows_an_answer(&self) -> bool {
        match self.moment {
            Moment::AfterTools | Moment::BeforeSubagent | Moment::AfterSubagent => true,
            // Gemini CLI also stops after an error.
            Moment::Stop => self.fields["prompt_response"] != "[no response text]",
            _ => false,
        }
    }
}
