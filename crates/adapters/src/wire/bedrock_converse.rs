//! Amazon Bedrock's Converse API. A part has no type: its one key says what it is.

use std::collections::HashSet;
use std::iter::Take;

use drift_guard_core::{Image, Site};
use serde_json::{Value, json};

use super::dialect::unknown_role;
use super::{Call, Dialect, Item, Reading, Slot};
use crate::json::{Elements, Json};

pub(super) struct BedrockConverse {
    /// Once a request has `guardContent`, its guardrail reads nothing else.
    marks_for_guardrail: bool,
}

impl BedrockConverse {
    pub const PLAIN: Self = Self { marks_for_guardrail: false };
}

impl Dialect for BedrockConverse {
    fn key(&self) -> &'static str {
        "messages"
    }

    fn variant_for(&self, root: Json<'_>) -> Option<&'static dyn Dialect> {
        let [messages, guardrail] = root.get_each(["messages", "guardrailConfig"]);
        let messages = if guardrail.is_null() { root } else { messages };
        let is_marked = messages.elements().any(|item| all(item, "guardContent").next().is_some());
        is_marked.then_some(&Self { marks_for_guardrail: true })
    }

    fn read<'a>(&self, item: Json<'a>) -> Reading<'a> {
        let (role, content) = (item.get("role").as_str(), item.get("content"));
        let is_foreign = |part: Json<'_>| !part.is_object() || !part.get("type").is_null();
        match (role.as_deref(), content.elements().position(is_foreign)) {
            (Some("system"), _) => Ok(Item::System),
            (Some("user" | "assistant"), _) if !content.is_array() => {
                Err("\"content\" must be a list in Bedrock Converse".into())
            }
            (Some("user" | "assistant"), Some(index)) => {
                Err(format!("part {index} of \"content\" is not a block of Bedrock Converse"))
            }
            (Some("assistant"), None) => {
                let call = |call: Json<'a>| Call {
                    id: call.get("toolUseId").as_str(),
                    name: call.get("name"),
                    arguments: call.get("input"),
                };
                Ok(Item::model(all(item, "toolUse").filter(|it| !runs_on_server(*it)).map(call)))
            }
            (Some("user"), None) => {
                if all(item, "toolResult").any(|result| !result.get("content").is_array()) {
                    return Err("the \"content\" of a toolResult must be a list".into());
                }
                let ids = all(item, "toolResult").map(|result| result.get("toolUseId").as_str());
                Ok(Item::results_or_user(ids))
            }
            _ => Err(unknown_role(item, "Bedrock Converse")),
        }
    }

    fn waits_for_server(&self, turn: Take<Elements<'_>>) -> bool {
        let each = |key| turn.clone().flat_map(move |item| all(item, key));
        let ended: HashSet<_> = each("toolResult").map(|it| it.get("toolUseId").as_str()).collect();
        each("toolUse")
            .any(|it| runs_on_server(it) && !ended.contains(&it.get("toolUseId").as_str()))
    }

    fn result_slot(&self, item: Json<'_>) -> Option<Slot> {
        let results = item.get("content").elements().map(|part| part.get("toolResult"));
        let (last, result) = results.enumerate().filter(|(_, it)| !it.is_null()).last()?;
        // Claude takes search results only by themselves, and only text from a call that failed.
        let slot = if result.get("status") == "error" { Slot::text_only } else { Slot::new };
        let holds_text = all(result, "searchResult").next().is_none();
        holds_text.then(|| slot(format!("/content/{last}/toolResult/content")).with_parts(plain))
    }

    fn message_slot(&self, _: Json<'_>, _: bool) -> Option<Slot> {
        Some(Slot::new("/content"))
    }

    fn message(&self, _: Site, text: &str) -> Value {
        json!({"role": "user", "content": [self.block_part(text)]})
    }

    fn text_part(&self, text: &str) -> Value {
        plain(text)
    }

    fn block_part(&self, text: &str) -> Value {
        let part = plain(text);
        if self.marks_for_guardrail { json!({"guardContent": {"text": part}}) } else { part }
    }

    fn image_part(&self, image: &Image) -> Option<Value> {
        let format = image.attachment.media_type().strip_prefix("image/")?;
        Some(json!({"image": {"format": format, "source": {"bytes": image.attachment.base64()?}}}))
    }
}

fn plain(text: &str) -> Value {
    json!({"text": text})
}

/// The parts of one kind.
fn all<'a>(item: Json<'a>, kind: &'static str) -> impl Iterator<Item = Json<'a>> {
    item.get("content").elements().map(move |part| part.get(kind)).filter(|it| !it.is_null())
}

fn runs_on_server(call: Json<'_>) -> bool {
    call.get("type") == "server_tool_use"
}
