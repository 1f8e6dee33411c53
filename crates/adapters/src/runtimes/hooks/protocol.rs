//! The hook protocol that the agents share.

use std::sync::Arc;

use drift_guard_core::{Block, TakeOptions};
use serde_json::{Value, json};

use super::agent::CodingAgent;
use super::moment::{Moment, subagent_of};
use super::wording::HookWording;
use crate::{Boundary, BoundaryHook, Edit, Error, Result, Skip};

/// Claude Code cuts a hook's text at this many characters, and Codex at this many bytes.
pub(super) const CAP: usize = 10_000;

impl BoundaryHook for CodingAgent {
    fn name(&self) -> &str {
        self.name
    }

    fn boundary(&self, event: &Value) -> Result<Boundary> {
        let moment = self.moment(event)?;
        Ok(match subagent_of(event) {
            Some(_) => Boundary::Skip(Skip::Subagent),
            None => self.boundary_at(moment, event),
        })
    }

    fn options(&self, boundary: Boundary, options: TakeOptions) -> TakeOptions {
        let [after_tools, prompt, wake] = self.sites;
        let site = match boundary {
            Boundary::AfterTools => after_tools,
            Boundary::End => wake,
            _ => prompt,
        };
        options.site(site).lasting_budget(CAP).renderer(Arc::new(HookWording))
    }

    fn place(&self, event: &Value, boundary: Boundary, blocks: &[Block]) -> Result<Vec<Edit>> {
        let problem = "the agent would cut the mail off a result this long, so it waits";
        let value = self.output(event, boundary, blocks);
        let value = value.ok_or_else(|| Error::malformed("/tool_response", problem))?;
        Ok(vec![Edit::Set { pointer: String::new(), value }])
    }
}

impl CodingAgent {
    /// The boundary of whoever `event` is of: the agent, or one of its subagents.
    pub(super) fn boundary_at(&self, moment: Moment, event: &Value) -> Boundary {
        match moment {
            Moment::AfterTools | Moment::AfterSubagent if (self.survives)(event, "") => {
                Boundary::AfterTools
            }
            Moment::Prompt => Boundary::Prompt,
            // A subagent is not woken: its answer to the mail would replace its report.
            Moment::Stop if subagent_of(event).is_none() => Boundary::End,
            _ => Boundary::Skip(Skip::OtherEvent),
        }
    }

    /// The hook's answer to `event`, unless the agent would cut the blocks off.
    pub(super) fn output(&self, event: &Value, at: Boundary, blocks: &[Block]) -> Option<Value> {
        let text = text_of(blocks);
        match at {
            Boundary::End if self.wakes_by_blocking => {
                Some(json!({"decision": "block", "reason": text}))
            }
            Boundary::AfterTools if !(self.survives)(event, &text) => None,
            _ => Some(json!({"hookSpecificOutput": {
                "hookEventName": event["hook_event_name"],
                "additionalContext": text,
            }})),
        }
    }
}

/// An agent takes one text from a hook.
pub(super) fn text_of(blocks: &[Block]) -> String {
    blocks.iter().map(|block| block.text.as_str()).collect::<Vec<_>>().join("\n")
}
