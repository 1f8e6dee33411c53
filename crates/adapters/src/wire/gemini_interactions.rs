//! Gemini's Interactions API.

use drift_guard_core::words::quote;
use drift_guard_core::{Image, Site};
use serde_json::{Value, json};

use super::dialect::typed_content;
use super::{Call, Dialect, Item, Reading, Slot};
use crate::json::Json;

const PARTS: &[&str] = &["text", "image", "audio", "video", "document"];

pub(super) struct GeminiInteractions {
    /// Whether the list has turns and no step, so that a new message is a turn too.
    has_turns: bool,
}

impl GeminiInteractions {
    pub const STEPS: Self = Self { has_turns: false };
}

impl Dialect for GeminiInteractions {
    fn key(&self) -> &'static str {
        "input"
    }

    fn origin_key(&self) -> &'static str {
        "previous_interaction_id"
    }

    fn variant_for(&self, root: Json<'_>) -> Option<&'static dyn Dialect> {
        let is_turn = |item: Json<'_>| item.get("type").is_null() && item.get("role").is_string();
        let mut items = root.member("input").unwrap_or(root).elements().peekable();
        (items.peek().is_some() && items.all(is_turn)).then_some(&Self { has_turns: true })
    }

    fn takes_bare_prompt(&self) -> bool {
        true
    }

    fn takes_lone_item(&self) -> bool {
        true
    }

    fn is_prompt_part(&self, item: Json<'_>) -> bool {
        is_part(item)
    }

    fn read<'a>(&self, item: Json<'a>) -> Reading<'a> {
        let Some(kind) = item.get("type").as_str() else { return read_turn(item) };
        match &*kind {
            "system_input" => Ok(Item::System),
            "user_input" => typed_content(item, "content").map(|_| Item::User),
            "function_call" => {
                let [id, name, arguments] = item.get_each(["id", "name", "arguments"]);
                Ok(Item::model([Call { id: id.as_str(), name, arguments }]))
            }
            "function_result" => Ok(Item::results([item.get("call_id").as_str()])),
            _ if self.is_prompt_part(item) => {
                Err("among steps, a part belongs in the \"content\" of a user_input".into())
            }
            "model_output" | "thought" => Ok(Item::model([])),
            // The tools that Google runs.
            _ if kind.ends_with("_call") || kind.ends_with("_result") => Ok(Item::model([])),
            _ => Err(format!("Gemini Interactions has no step {}", quote(&kind))),
        }
    }

    /// Never with images, which models before Gemini 3 refuse in a result.
    fn result_slot(&self, item: Json<'_>) -> Option<Slot> {
        let result = item.get("result");
        // A list can also hold the functions that a search for tools has found.
        let has_parts = result.is_array() && result.elements().all(|it| self.is_prompt_part(it));
        if has_parts || result.is_string() {
            return Some(Slot::text_only("/result"));
        }
        Slot::own_key("/result", result)
    }

    fn message_slot(&self, item: Json<'_>, is_prompt: bool) -> Option<Slot> {
        (is_prompt && !item.get("content").is_null()).then(|| Slot::new("/content"))
    }

    fn message(&self, _: Site, text: &str) -> Value {
        let (key, name) = if self.has_turns { ("role", "user") } else { ("type", "user_input") };
        json!({key: name, "content": [self.text_part(text)]})
    }

    fn image_part(&self, image: &Image) -> Option<Value> {
        let (media_type, data) = (image.attachment.media_type(), image.attachment.base64()?);
        Some(json!({"type": "image", "mime_type": media_type, "data": data}))
    }
}

pub(super) fn is_part(item: Json<'_>) -> bool {
    match item.get("type").as_str() {
        Some(kind) => PARTS.contains(&&*kind),
        None => item.get("text").is_string(),
    }
}

/// Before it had steps, the API had turns. Those with no tools in them are still read.
fn read_turn(item: Json<'_>) -> Reading<'_> {
    let is_plain = typed_content(item, "content")?.all(is_part);
    match item.get("role").as_str().as_deref() {
        Some("user") if is_plain => Ok(Item::User),
        Some("model") if is_plain => Ok(Item::model([])),
        _ => Err("expected a step of Gemini Interactions, with a \"type\"".into()),
    }
}
