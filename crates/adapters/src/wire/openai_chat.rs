//! OpenAI Chat Completions.

use drift_guard_core::{Image, Site};
use serde_json::{Value, json};

use super::dialect::{typed_content, unknown_role};
use super::{Call, Dialect, Item, Reading, Slot, array};
use crate::json::Json;

pub(super) struct OpenAiChat;

impl Dialect for OpenAiChat {
    fn key(&self) -> &'static str {
        "messages"
    }

    fn read<'a>(&self, item: Json<'a>) -> Reading<'a> {
        match item.get("role").as_str().as_deref() {
            Some("system" | "developer") => Ok(Item::System),
            Some("user") => match typed_content(item, "content")? {
                parts if parts.clone().any(|part| part.get("type") == "tool_result") => {
                    Err("a tool_result part belongs to Anthropic Messages, not OpenAI Chat".into())
                }
                _ => Ok(Item::User),
            },
            Some("assistant") => {
                let call = |id: Json<'a>, function: Json<'a>| {
                    let [name, arguments] = function.get_each(["name", "arguments"]);
                    Call { id: id.as_str(), name, arguments }
                };
                let calls = array(item, "tool_calls")?;
                let calls = calls.map(move |tool| call(tool.get("id"), tool.get("function")));
                let legacy = item.member("function_call").filter(|function| function.is_object());
                let legacy = legacy.map(|function| call(Json::NULL, function));
                Ok(Item::model(calls.chain(legacy)))
            }
            Some("tool" | "function") => {
                // The AI SDK's messages look like these, but their calls are parts and go unseen.
                if typed_content(item, "content")?.any(|part| part.get("type") == "tool-result") {
                    return Err("a tool-result part belongs to the AI SDK, not OpenAI Chat".into());
                }
                Ok(Item::results([item.get("tool_call_id").as_str()]))
            }
            _ => Err(unknown_role(item, "OpenAI Chat")),
        }
    }

    fn result_slot(&self, item: Json<'_>) -> Option<Slot> {
        // The old `function` role cannot have parts.
        (item.get("role") == "tool" || item.get("content").is_string())
            .then(|| Slot::text_only("/content"))
    }

    fn message_slot(&self, _: Json<'_>, is_prompt: bool) -> Option<Slot> {
        is_prompt.then(|| Slot::new("/content"))
    }

    fn message(&self, site: Site, text: &str) -> Value {
        let role = if site == Site::SystemReminder { "system" } else { "user" };
        json!({"role": role, "content": text})
    }

    fn image_part(&self, image: &Image) -> Option<Value> {
        Some(json!({"type": "image_url", "image_url": {"url": image.data_url()}}))
    }
}
