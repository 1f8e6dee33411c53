//! Anthropic Messages.

use std::collections::HashSet;
use std::iter::Take;

use drift_guard_core::{Image, Site};
use serde_json::{Value, json};

use super::dialect::{typed_content, unknown_role};
use super::{Call, Dialect, Item, Reading, Slot, content, last_part};
use crate::json::{Elements, Json};

pub(super) struct Anthropic;

impl Dialect for Anthropic {
    fn key(&self) -> &'static str {
        "messages"
    }

    fn read<'a>(&self, item: Json<'a>) -> Reading<'a> {
        let parts = typed_content(item, "content")?;
        match item.get("role").as_str().as_deref() {
            Some("system") => Ok(Item::System),
            Some("assistant") => {
                let calls = parts.filter(|part| part.get("type") == "tool_use");
                let call = |part: Json<'a>| Call {
                    id: part.get("id").as_str(),
                    name: part.get("name"),
                    arguments: part.get("input"),
                };
                Ok(Item::model(calls.map(call)))
            }
            Some("user") => {
                let results = parts.filter(|part| part.get("type") == "tool_result");
                results.clone().try_for_each(|it| typed_content(it, "content").map(drop))?;
                Ok(Item::results_or_user(results.map(|it| it.get("tool_use_id").as_str())))
            }
            _ => Err(unknown_role(item, "Anthropic Messages")),
        }
    }

    /// A server tool's result can be in a later message of the turn, after `pause_turn`. And code
    /// that calls tools round after round shows only as their `caller` after the first.
    fn waits_for_server(&self, turn: Take<Elements<'_>>) -> bool {
        let parts = || turn.clone().flat_map(|item| item.get("content").elements());
        let ended: HashSet<_> =
            parts().filter_map(|part| part.get("tool_use_id").as_str()).collect();
        let mut started = parts().filter_map(|part| match &*part.get("type").as_str()? {
            "server_tool_use" | "mcp_tool_use" => part.get("id").as_str(),
            "tool_use" => part.get("caller").get("tool_id").as_str(),
            _ => None,
        });
        started.any(|id| !ended.contains(&id))
    }

    fn result_slot(&self, item: Json<'_>) -> Option<Slot> {
        let (last, result) = last_part(item, "tool_result")?;
        // Other kinds, such as search results and tool references, are not known to mix with text.
        let mixes = |part: Json<'_>| {
            matches!(part.get("type").as_str().as_deref(), Some("text" | "image" | "document"))
        };
        let holds_text = content(result, "content").ok()?.all(mixes);
        // The API refuses all but text in the result of a call that failed.
        let slot = if result.get("is_error").is_true() { Slot::text_only } else { Slot::new };
        holds_text.then(|| slot(format!("/content/{last}/content")))
    }

    fn message_slot(&self, _: Json<'_>, _: bool) -> Option<Slot> {
        Some(Slot::new("/content"))
    }

    fn message(&self, _: Site, text: &str) -> Value {
        json!({"role": "user", "content": text})
    }

    fn image_part(&self, image: &Image) -> Option<Value> {
        let (media_type, data) = (image.attachment.media_type(), image.attachment.base64()?);
        let source = json!({"type": "base64", "media_type": media_type, "data": data});
        Some(json!({"type": "image", "source": source}))
    }
}
