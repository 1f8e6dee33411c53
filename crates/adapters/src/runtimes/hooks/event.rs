//! One run of a hook: reading its event, and answering it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use drift_guard_core::{Leftover, Mailbox, TakeOptions};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::agent::CodingAgent;
use super::moment::Moment;
use super::wording::NOTICE;
use crate::{BoundaryHook, Error, Result, Staged, json_text};

/// All that is read of an event, besides a tool result that the mail has to join.
const FIELDS: &[&str] =
    &["hook_event_name", "session_id", "cwd", "source", "agent_id", "tool_name", "prompt"];

/// What an agent wrote to its hook's stdin.
#[derive(Debug)]
pub struct Event {
    /// Who sent it.
    pub agent: &'static CodingAgent,
    /// What it means.
    pub moment: Moment,
    fields: Value,
}

impl Event {
    /// Reads an event. The fields that it does not need are skipped, however large or deep.
    pub fn parse(agent: &'static CodingAgent, stdin: &[u8]) -> Result<Self> {
        let text = String::from_utf8_lossy(stdin);
        let members: HashMap<String, &RawValue> =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(Error::Json)?;
        let mut fields = Map::new();
        for (key, raw) in members {
            if FIELDS.contains(&&*key) || (key == "tool_response" && agent.survives.is_some()) {
                fields.insert(key, json_text::parse(raw.get())?);
            }
        }
        let fields = Value::Object(fields);
        Ok(Self { agent, moment: agent.moment(&fields)?, fields })
    }

    fn text(&self, field: &str) -> Option<&str> {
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

    /// Takes the mail for this event. If any was placed, write the answer out, and then commit.
    pub fn answer(mut self, mailbox: &Mailbox) -> Result<Option<(Staged, Value)>> {
        // Gemini CLI takes a wake for a prompt.
        let is_wake = self.text("prompt").is_some_and(|prompt| prompt.contains(NOTICE));
        if self.moment == Moment::Prompt && !is_wake {
            mailbox.reset_wakes()?;
        }
        let (agent, event, options) = (self.agent, &mut self.fields, TakeOptions::new());
        let staged = match self.moment {
            // A hook has no caller to return mail to, so it is held.
            Moment::Stop if leftover(mailbox)? == Leftover::Return => return Ok(None),
            // The hook may be in two settings files, and then runs twice for each stop.
            Moment::Stop => agent.stage_end(mailbox, event, options.keeping_wake_count())?,
            _ => match agent.stage(mailbox, event, options) {
                // The event has been read, so this is a result too long to carry the mail.
                Err(Error::Malformed { .. }) => return Ok(None),
                staged => staged?,
            },
        };
        if staged.outcome().is_placed() {
            return Ok(Some((staged, self.fields)));
        }
        match staged.finish() {
            crate::Outcome::StoreDown(error) => Err(Error::Mailbox(error.into())),
            _ => Ok(None),
        }
    }
}

fn leftover(mailbox: &Mailbox) -> Result<Leftover> {
    // Looking for mail is what puts this taker's own policy in force.
    mailbox.wait(Some(Duration::ZERO))?;
    Ok(mailbox.status()?.policy.leftover)
}
