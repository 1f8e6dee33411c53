//! Anthropic Messages.

use std::collections::HashSet;

use drift_guard_core::Site;
use serde_json::{Value, json};

use super::dialect::{typed_content, unknown_role};
use super::{Call, Dialect, Item, Reading, Slot, content, text_part};

pub(super) struct Anthropic;

impl Dialect for Anthropic {
    fn key(&self) -> &'static str {
        "messages"
    }

    fn read<'a>(&self, item: &'a Value) -> Reading<'a> {
        let parts = typed_content(item, "content")?;
        match item["role"].as_str() {
            Some("system") => Ok(Item::System),
            Some("assistant") => {
                let calls = parts.iter().filter(|part| part["type"] == "tool_use");
                let call = |part: &'a Value| Call {
                    id: part["id"].as_str(),
                    name: &part["name"],
                    arguments: &part["input"],
                };
                Ok(Item::Model(calls.map(call).collect()))
            }
            Some("user") => {
                let results = parts.iter().filter(|part| is_result(part));
                let ids = results.map(|result| {
                    typed_content(result, "content").map(|_| result["tool_use_id"].as_str())
                });
                let ids = ids.collect::<Result<Vec<_>, _>>()?;
                Ok(if ids.is_empty() { Item::User } else { Item::Results(ids) })
            }
            _ => Err(unknown_role(item, "Anthropic Messages")),
        }
    }

    /// A server tool's result can be in a later message of the turn, after `pause_turn`. And code
    /// that calls tools round after round shows only as their `caller` after the first.
    fn waits_for_server(&self, turn: &[Value]) -> bool {
        let parts = || turn.iter().filter_map(|item| item["content"].as_array()).flatten();
        let ended: HashSet<_> = parts().filter_map(|part| part["tool_use_id"].as_str()).collect();
        let mut started = parts().filter_map(|part| match part["type"].as_str()? {
            "server_tool_use" | "mcp_tool_use" => part["id"].as_str(),
            "tool_use" => part["caller"]["tool_id"].as_str(),
            _ => None,
        });
        started.any(|id| !ended.contains(id))
    }

    fn result_slot(&self, item: &Value) -> Option<Slot> {
        let parts = item["content"].as_array()?;
        let last = parts.iter().rposition(is_result)?;
        // Other kinds, such as search results and tool references, are not known to mix with text.
        let mixes =
            |part: &Value| matches!(part["type"].as_str(), Some("text" | "image" | "document"));
        let holds_text = content(&parts[last], "content").ok()?.iter().all(mixes);
        holds_text.then(|| Slot::new(format!("/content/{last}/content"), text_part))
    }

    fn message_slot(&self, _: &Value, _: bool) -> Option<Slot> {
        Some(Slot::new("/content", text_part))
    }

    fn message(&self, _: Site, text: &str) -> Value {
        json!({"role": "user", "content": text})
    }
}

fn is_result(part: &Value) -> bool {
    part["type"] == "tool_result"
}
