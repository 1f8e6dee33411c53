//! The hook protocol that the three agents share.

use std::sync::Arc;

use drift_guard_core::{Block, TakeOptions};
use serde_json::{Value, json};

use super::agent::CodingAgent;
use super::moment::Moment;
use super::wording::HookWording;
use crate::{Boundary, BoundaryHook, Edit, Error, Result, Skip};

/// Claude Code cuts a hook's text at this many characters, and Codex at this many bytes.
const CAP: usize = 10_000;

impl BoundaryHook for CodingAgent {
    fn name(&self) -> &str {
        self.name
    }

    fn boundary(&self, event: &Value) -> Result<Boundary> {
        Ok(match self.moment(event)? {
            Moment::AfterTools | Moment::AfterSubagent if self.can_carry(event, "") => {
                Boundary::AfterTools
            }
            Moment::Prompt => Boundary::Prompt,
            Moment::Stop => Boundary::End,
            Moment::InSubagent => Boundary::Skip(Skip::Subagent),
            _ => Boundary::Skip(Skip::OtherEvent),
        })
    }

    fn options(&self, boundary: Boundary, options: TakeOptions) -> TakeOptions {
        let [after_tools, prompt, wake] = self.sites;
        let site = match boundary {
            Boundary::AfterTools => after_tools,
            Boundary::End => wake,
            _ => prompt,
        };
        options.site(site).budget(CAP).renderer(Arc::new(HookWording))
    }

    fn place(&self, event: &Value, boundary: Boundary, blocks: &[Block]) -> Result<Vec<Edit>> {
        let text = blocks.iter().map(|block| block.text.as_str()).collect::<Vec<_>>().join("\n");
        let value = match boundary {
            Boundary::End => json!({"decision": "block", "reason": text}),
            Boundary::AfterTools if !self.can_carry(event, &text) => {
                let problem = "the agent would cut the mail off a result this long, so it waits";
                return Err(Error::malformed("/tool_response", problem));
            }
            _ => json!({"hookSpecificOutput": {
                "hookEventName": event["hook_event_name"],
                "additionalContext": text,
            }}),
        };
        Ok(vec![Edit::Set { pointer: String::new(), value }])
    }
}

impl CodingAgent {
    fn can_carry(&self, event: &Value, block: &str) -> bool {
        self.survives.is_none_or(|survives| survives(event, block))
    }
}
