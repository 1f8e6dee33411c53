//! rig's `Message`s, as serde writes them.

use drift_guard_core::{Block, Site};
use serde_json::{Value, json};

use crate::wire::{Call, Dialect, Item, Reading, Slot, Transcript, array, text_part};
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
}

impl Dialect for Rig {
    fn key(&self) -> &'static str {
        "chat_history"
    }

    fn read<'a>(&self, item: &'a Value) -> Reading<'a> {
        let parts = |kind: &'static str| {
            array(item, "content")
                .map(|parts| parts.iter().filter(move |part| part["type"] == kind))
        };
        match item["role"].as_str() {
            Some("system") => Ok(Item::System),
            Some("assistant") => {
                let call = |call: &'a Value| Call {
                    id: call_id(&call["id"]),
                    name: &call["function"]["name"],
                    arguments: &call["function"]["arguments"],
                };
                Ok(Item::Model(parts("toolcall")?.map(call).collect()))
            }
            Some("user") => {
                let ids: Vec<_> = parts("toolresult")?.map(|part| call_id(&part["call"])).collect();
                Ok(if ids.is_empty() { Item::User } else { Item::Results(ids) })
            }
            _ => {
                Err(r#"expected a rig message, with a "role" of system, user or assistant"#.into())
            }
        }
    }

    fn result_slot(&self, item: &Value) -> Option<Slot> {
        let parts = item["content"].as_array()?;
        let last = parts.iter().rposition(|part| part["type"] == "toolresult")?;
        parts[last]["content"]
            .is_array()
            .then(|| Slot::new(format!("/content/{last}/content"), text_part))
    }

    fn message_slot(&self, _: &Value, _: bool) -> Option<Slot> {
        Some(Slot::new("/content", text_part))
    }

    /// Never a system message: several providers move those to the start of the request.
    fn message(&self, _: Site, text: &str) -> Value {
        json!({"role": "user", "content": [text_part(text)]})
    }
}

/// An id is the provider's, or one that rig made up for a call that had none.
fn call_id(id: &Value) -> Option<&str> {
    id["provider"].as_str().or(id["local"].as_str())
}
