//! Reading what an agent tells its hook.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::path::PathBuf;

use fnv::FnvHasher;
use serde::Deserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::agent::CodingAgent;
use super::moment::{ANSWERED, BEFORE_REQUEST, Moment};
use super::transcript::ProviderError;
use super::wording::{NOTICE, WAKE_PROMPT};
use crate::json::{Document, Json, Text};
use crate::{Error, Result};

/// Claude Code starts a prompt with this when something in the background has ended.
const NOTIFICATION: &str = "<task-notification>";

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
    "background_tasks",
];
/// What is also read of a plugin's event.
const PLUGIN_FIELDS: &[&str] = &["status", "error", "is_final", "readable_directory"];
/// Each of the agents' events has one of these, which helps to tell it from the next.
const IDS: &[&str] = &["prompt_id", "turn_id", "tool_use_id", "tool_calls", "timestamp"];

/// What an agent wrote to its hook's stdin.
#[derive(Debug)]
pub struct Event {
    /// Who sent it.
    pub agent: &'static CodingAgent,
    /// What it means.
    pub moment: Moment,
    /// Arrays and objects are empty here, but for the agent's outline. `background_tasks` is a count.
    pub(super) fields: Value,
    /// The same for each hook that gets this event, if it has any id.
    pub(super) fingerprint: Option<u64>,
}

/// Reads an object's members with these keys, and skips the others.
struct Wanted<'a>(&'a [&'static str]);

impl<'de> Visitor<'de> for Wanted<'_> {
    type Value = Vec<Option<&'de RawValue>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self::Value, A::Error> {
        let mut found = vec![None; self.0.len()];
        while let Some(key) = members.next_key::<String>()? {
            match self.0.iter().position(|wanted| *wanted == key) {
                Some(index) => found[index] = Some(members.next_value()?),
                None => _ = members.next_value::<IgnoredAny>()?,
            }
        }
        Ok(found)
    }
}

impl Event {
    /// Reads an event. The fields that it does not need are skipped, however large or deep.
    pub fn parse(agent: &'static CodingAgent, stdin: &[u8]) -> Result<Self> {
        let text = String::from_utf8_lossy(stdin);
        let outlined = agent.outline.map(|(key, _)| key).filter(|key| !IDS.contains(key));
        let more = if agent.reports_requests { PLUGIN_FIELDS } else { IDS };
        let keys: Vec<_> = FIELDS.iter().chain(more).copied().chain(outlined).collect();
        let mut reader = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
        let found = reader.deserialize_map(Wanted(&keys)).map_err(Error::Json)?;
        reader.end().map_err(Error::Json)?;

        let (mut fields, mut hasher) = (Map::new(), FnvHasher::default());
        for (key, raw) in keys.into_iter().zip(found).filter_map(|(key, raw)| Some((key, raw?))) {
            let text = match key {
                // Of a call only its name and id are read, so its arguments may be of any depth.
                "tool_calls" => Text::of_raw(raw),
                _ => Text::parse(raw.get())?,
            };
            key.hash(&mut hasher);
            match key {
                "tool_calls" => text.json().elements().for_each(|it| hash_call(it, &mut hasher)),
                _ => raw.get().hash(&mut hasher),
            }
            let outline = agent.outline.filter(|(outlined, _)| *outlined == key);
            let value = match (outline, text.json()) {
                (Some((_, outline)), json) if !json.is_null() => outline(json),
                (_, json) if key == "background_tasks" && json.is_array() => {
                    json.elements().count().into()
                }
                (_, json) => json.shallow(),
            };
            fields.insert(key.into(), value);
        }
        let fields = Value::Object(fields);
        let fingerprint = IDS.iter().any(|id| !fields[id].is_null()).then(|| hasher.finish());
        Ok(Self { agent, moment: agent.moment(&fields)?, fields, fingerprint })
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

    /// Whether a session starts for this reason.
    #[doc(hidden)]
    pub fn starts_from(&self, source: &str) -> bool {
        matches!(self.moment, Moment::Start { .. }) && self.fields["source"] == source
    }

    /// Gemini CLI takes a wake for a prompt.
    pub(super) fn is_wake_as_prompt(&self) -> bool {
        self.moment == Moment::Prompt && self.text("prompt").is_some_and(|it| it.contains(NOTICE))
    }

    /// Whether it brings a prompt that the user wrote. A subagent's is its parent's, and Claude Code
    /// writes one itself when a task in the background ends.
    pub(super) fn is_users_prompt(&self) -> bool {
        self.moment == Moment::Prompt
            && self.subagent().is_none()
            && self.fields["hook_event_name"] != BEFORE_REQUEST
            && !self.is_wake_as_prompt()
            && !self.text("prompt").is_some_and(|it| it.starts_with(NOTIFICATION))
            && !self.is_idle_wake()
    }

    /// Whether its prompt is that of a wake, and nothing else.
    pub fn is_idle_wake(&self) -> bool {
        let is_it = |prompt: &str| match prompt.strip_prefix(NOTIFICATION) {
            Some(rest) => rest.contains(WAKE_PROMPT) && !rest.contains(NOTIFICATION),
            None => prompt.trim() == WAKE_PROMPT,
        };
        self.moment == Moment::Prompt && self.text("prompt").is_some_and(is_it)
    }

    /// Whether its run ends by itself, so that there is never an idle agent to wake.
    pub fn is_headless(&self) -> bool {
        (self.agent.is_headless)(&self.own_transcript().unwrap_or_default())
    }

    /// Whether it shows the agent to be at work, if it shows either. At a stop, the answer decides.
    pub fn shows_busy(&self) -> Option<bool> {
        match self.moment {
            Moment::Start { .. } if !self.starts_from("compact") => Some(false),
            Moment::Start { .. } | Moment::Stop | Moment::End | Moment::Other => None,
            _ => Some(true),
        }
    }

    /// The transcript that it names.
    pub fn own_transcript(&self) -> Option<PathBuf> {
        self.text("transcript_path").map(PathBuf::from)
    }

    /// The transcript of the agent or the subagent that it is of.
    pub fn transcript(&self) -> Option<PathBuf> {
        match self.subagent() {
            Some(id) => self.transcript_of_subagent(id),
            None => self.own_transcript(),
        }
    }

    /// Whether the run that stops here cannot be given another turn.
    pub(super) fn is_final(&self) -> bool {
        self.fields["is_final"] == true
    }

    /// The provider's error, if this reports one.
    pub(super) fn reported_error(&self) -> Option<ProviderError> {
        let status = self.fields["status"].as_u64().filter(|_| self.moment == Moment::Report)?;
        let message = self.text("error").unwrap_or_default().to_owned();
        Some(ProviderError { status: status.try_into().ok()?, message })
    }

    /// Whether it comes only once the model has answered a request.
    pub(super) fn follows_an_answer(&self) -> bool {
        match self.moment {
            _ if self.agent.reports_requests => self.fields["hook_event_name"] == ANSWERED,
            Moment::AfterTools | Moment::BeforeSubagent | Moment::AfterSubagent => true,
            // Gemini CLI also stops after an error.
            Moment::Stop => self.fields["prompt_response"] != "[no response text]",
            _ => false,
        }
    }
}

fn hash_call(call: Json<'_>, hasher: &mut FnvHasher) {
    ["tool_name", "tool_use_id"].map(|key| call.get(key).as_str()).hash(hasher);
}
