//! rig's `Message`s, as serde writes them.

use drift_guard_core::{Block, Image, Site};
use serde_json::{Value, json};

use crate::boundary_hook::Outputs;
use crate::json::Json;
use crate::wire::{Call, Dialect, Id, Item, Reading, Slot, Transcript, array, last_part};
use crate::{Boundary, BoundaryHook, Edit, Result};

/// The adapter `rig`, over a list of rig's `Message`s turned into JSON: for a loop that drives a
/// completion model itself. An `Agent` takes a [`MailHook`](super::MailHook) instead.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rig;

impl BoundaryHook for Rig {
    fn name(&self) -> &str {
        "rig"
    }

    fn boundary(&self, transcript: &Value) -> Result<Boundary> {
        Transcript::new(self, transcript)?.boundary()
    }

    fn place(&self, transcript: &Value, _: Boundary, blocks: &[Block]) -> Result<Vec<Edit>> {
        Transcript::new(self, transcript)?.place(blocks)
    }

    fn has_new_prompt(&self, transcript: Json<'_>) -> bool {
        Transcript::new(self, transcript).is_ok_and(|it| it.has_new_prompt())
    }

    fn new_tool_output<'a>(&self, transcript: Json<'a>) -> Result<Outputs<'a>> {
        crate::wire::new_results(&Self, transcript)
    }

    fn places_images(&self) -> bool {
        true
    }
}

impl Dialect for Rig {
    fn key(&self) -> &'static str {
        "chat_history"
    }

    fn read<'a>(&self, item: Json<'a>) -> Reading<'a> {
        let parts = |kind: &'static str| {
            array(item, "content").map(|parts| parts.filter(move |part| part.get("type") == kind))
        };
        match item.get("role").as_str().as_deref() {
            Some("system") => Ok(Item::System),
            Some("assistant") => {
                let call = |call: Json<'a>| Call {
                    id: call_id(call.get("id")),
                    name: call.get("function").get("name"),
                    arguments: call.get("function").get("arguments"),
                };
                Ok(Item::model(parts("toolcall")?.map(call)))
            }
            Some("user") => {
                Ok(Item::results_or_user(parts("toolresult")?.map(|it| call_id(it.get("call")))))
            }
            _ => {
                Err(r#"expected a rig message, with a "role" of system, user or assistant"#.into())
            }
        }
    }

    fn result_slot(&self, item: Json<'_>) -> Option<Slot> {
        let (last, result) = last_part(item, "toolresult")?;
        // rig moves an image out of a result for a model that takes none there, but not out of a
        // failed call's, where Anthropic refuses it.
        let slot = if result.get("is_error").is_true() { Slot::text_only } else { Slot::new };
        result.get("content").is_array().then(|| slot(format!("/content/{last}/content")))
    }

    fn message_slot(&self, _: Json<'_>, _: bool) -> Option<Slot> {
        Some(Slot::new("/content"))
    }

    /// Never a system message: several providers move those to the start of the request.
    fn message(&self, _: Site, text: &str) -> Value {
        json!({"role": "user", "content": [self.text_part(text)]})
    }

    fn image_part(&self, image: &Image) -> Option<Value> {
        let media_type = image.attachment.media_type().strip_prefix("image/")?;
        let data = json!({"type": "base64", "value": image.attachment.base64()?});
        Some(json!({"type": "image", "data": data, "media_type": media_type}))
    }
}

/// An id is the provider's, or one that rig made up for a call that had none.
fn call_id(id: Json<'_>) -> Id<'_> {
    id.get("provider").as_str().or(id.get("local").as_str())
}
