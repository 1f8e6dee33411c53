//! OpenAI Chat Completions.

use drift_guard_core::Site;
use serde_json::{Value, json};

use super::dialect::{typed_content, unknown_role};
use super::{Call, Dialect, Item, Reading, Slot, array, text_part};

pub(super) struct OpenAiChat;

impl Dialect for OpenAiChat {
    fn key(&self) -> &'static str {
        "messages"
    }

    fn read<'a>(&self, item: &'a Value) -> Reading<'a> {
        match item["role"].as_str() {
            Some("system" | "developer") => Ok(Item::System),
            Some("user") => match typed_content(item, "content")? {
                parts if parts.iter().any(|part| part["type"] == "tool_result") => {
                    Err("a tool_result part belongs to Anthropic Messages, not OpenAI Chat".into())
                }
                _ => Ok(Item::User),
            },
            Some("assistant") => {
                let call = |id: &'a Value, function: &'a Value| Call {
                    id: id.as_str(),
                    name: &function["name"],
                    arguments: &function["arguments"],
                };
                let calls = array(item, "tool_calls")?.iter();
                let calls = calls.map(|tool| call(&tool["id"], &tool["function"]));
                let legacy = item.get("function_call").filter(|function| function.is_object());
                let legacy = legacy.map(|function| call(&Value::Null, function));
                Ok(Item::Model(calls.chain(legacy).collect()))
            }
            Some("tool" | "function") => {
                // The AI SDK's messages look like these, but their calls are parts and go unseen.
                if typed_content(item, "content")?.iter().any(|part| part["type"] == "tool-result")
                {
                    return Err("a tool-result part belongs to the AI SDK, not OpenAI Chat".into());
                }
                Ok(Item::Results(vec![item["tool_call_id"].as_str()]))
            }
            _ => Err(unknown_role(item, "OpenAI Chat")),
        }
    }

    fn result_slot(&self, item: &Value) -> Option<Slot> {
        // The old `function` role cannot have parts.
        (item["role"] == "tool" || item["content"].is_string())
            .then(|| Slot::new("/content", text_part))
    }

    fn message_slot(&self, _: &Value, is_prompt: bool) -> Option<Slot> {
        is_prompt.then(|| Slot::new("/content", text_part))
    }

    fn message(&self, site: Site, text: &str) -> Value {
        let role = if site == Site::SystemReminder { "system" } else { "user" };
        json!({"role": role, "content": text})
    }
}
