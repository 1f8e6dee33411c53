//! Which events an agent sends, and what each means.

use serde_json::Value;

use super::agent::CodingAgent;
use crate::{Error, Result};

const SESSION_START: &str = "SessionStart";
const SESSION_END: &str = "SessionEnd";
const SUBAGENT_START: &str = "SubagentStart";
const SUBAGENT_STOP: &str = "SubagentStop";
/// Only wanted for an agent's `subagent_tool`.
const BEFORE_TOOL: &str = "BeforeTool";
/// A plugin's request that ends with neither a new prompt nor results, such as a retry.
pub(super) const BEFORE_REQUEST: &str = "BeforeRequest";
pub(super) const ANSWERED: &str = "Answered";
const FAILED: &str = "Failed";

/// What an event means, for the agent or the subagent that it is of.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// A session begins: afresh, or else in place of another (cleared, resumed, compacted).
    Start {
        afresh: bool,
    },
    Prompt,
    AfterTools,
    BeforeSubagent,
    AfterSubagent,
    /// A plugin says how a request went.
    Report,
    Stop,
    End,
    Other,
}

/// The id of the subagent that `event` is of.
pub(super) fn subagent_of(event: &Value) -> Option<&str> {
    event["agent_id"].as_str().filter(|id| !id.is_empty())
}

impl CodingAgent {
    /// The events that need the hook, each with the only tool that it is for, if any.
    #[doc(hidden)]
    pub fn hooked_events(&self) -> Vec<(&'static str, Option<&'static str>)> {
        let events = &self.events;
        let always = [SESSION_START, events.prompt, events.after_tools, events.stop, SESSION_END];
        let of_subagents = self.subagents.iter().flat_map(|_| [SUBAGENT_START, SUBAGENT_STOP]);
        let before_subagent = self.subagent_tool.map(|tool| (BEFORE_TOOL, Some(tool)));
        let for_any_tool = always.into_iter().chain(of_subagents).map(|event| (event, None));
        for_any_tool.chain(before_subagent).collect()
    }

    pub(super) fn moment(&self, event: &Value) -> Result<Moment> {
        let name = event["hook_event_name"].as_str();
        let name = name.ok_or_else(|| Error::malformed("/hook_event_name", "expected a string"))?;
        let runs_subagent = self.subagent_tool.is_some_and(|tool| event["tool_name"] == tool);
        Ok(match name {
            SUBAGENT_START if subagent_of(event).is_some() => Moment::Start { afresh: true },
            SUBAGENT_STOP if subagent_of(event).is_some() => Moment::Stop,
            SESSION_START => {
                Moment::Start { afresh: event["source"].as_str().is_none_or(|s| s == "startup") }
            }
            SESSION_END => Moment::End,
            BEFORE_TOOL if runs_subagent => Moment::BeforeSubagent,
            _ if name == self.events.after_tools && runs_subagent => Moment::AfterSubagent,
            _ if name == self.events.after_tools => Moment::AfterTools,
            _ if name == self.events.prompt => Moment::Prompt,
            _ if name == self.events.stop => Moment::Stop,
            BEFORE_REQUEST if self.reports_requests => Moment::Prompt,
            ANSWERED | FAILED if self.reports_requests => Moment::Report,
            _ => Moment::Other,
        })
    }
}
