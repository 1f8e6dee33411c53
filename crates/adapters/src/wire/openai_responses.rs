//! OpenAI Responses.

use drift_guard_core::{Image, Site};
use serde_json::{Value, json};

use super::dialect::{Many, many, typed_content, unknown_role};
use super::{Call, Dialect, Id, Item, Reading, Slot};
use crate::json::Json;
use crate::{Boundary, Skip};

/// The calls that the client answers. Hosted tools hold their own results.
const CALLS: &[&str] = &[
    "function_call",
    "custom_tool_call",
    "computer_call",
    "local_shell_call",
    "shell_call",
    "apply_patch_call",
    "mcp_approval_request",
];
/// The results whose `output` is free text or parts. The others have a fixed shape.
const TEXT_RESULTS: &[&str] = &["function_call_output", "custom_tool_call_output"];
/// What a client adds to change a setting, at any point of a run.
const SETTINGS: &[&str] = &["configuration_update", "current_time_reminder", "reasoning_deadline"];

pub(super) struct OpenAiResponses;

impl Dialect for OpenAiResponses {
    fn key(&self) -> &'static str {
        "input"
    }

    fn takes_bare_prompt(&self) -> bool {
        true
    }

    fn read<'a>(&self, item: Json<'a>) -> Reading<'a> {
        let id = item.get("call_id").as_str();
        match (item.get("role").as_str().as_deref(), item.get("type").as_str().as_deref()) {
            (Some("system" | "developer"), _) => Ok(Item::System),
            (Some("user"), _) => typed_content(item, "content").map(|_| Item::User),
            (Some("assistant"), _) => Ok(Item::model([])),
            (_, Some(kind)) if SETTINGS.contains(&kind) => Ok(Item::System),
            (_, Some(kind)) if CALLS.contains(&kind) => {
                let arguments = item.member("arguments").unwrap_or(item.get("input"));
                Ok(Item::model([Call { id, name: item.get("name"), arguments }]))
            }
            (_, Some(kind)) if kind.ends_with("_output") || kind == "mcp_approval_response" => {
                if TEXT_RESULTS.contains(&kind) {
                    typed_content(item, "output").map(drop)?;
                }
                // This result goes to the model's program, which is still running: the mail waits.
                let is_for_program = item.get("caller").get("type") == "program";
                Ok(Item::results((!is_for_program).then_some(id)))
            }
            // Reasoning, hosted tools, references: all of it the model has seen.
            (None, Some(kind)) if kind != "message" => Ok(Item::model([])),
            (None, None) if item.get("id").is_string() => Ok(Item::model([])),
            _ => Err(unknown_role(item, "OpenAI Responses")),
        }
    }

    fn awaited<'a>(&self, item: Json<'a>, calls: Many<'a, Call<'a>>) -> Many<'a, Id<'a>> {
        match item.get_each(["async", "execution", "call_id"]) {
            [goes_on, ..] if goes_on.is_true() => many([]),
            // A hosted tool, such as the search for tools, that this client runs itself.
            [_, execution, id] if execution == "client" => many([id.as_str()]),
            _ => many(calls.map(|call| call.id)),
        }
    }

    fn boundary_after(&self, item: Json<'_>) -> Option<Boundary> {
        match &*item.get("type").as_str()? {
            "compaction" | "agent_message" => Some(Boundary::Prompt),
            // Nothing may follow it.
            "compaction_trigger" => Some(Boundary::Skip(Skip::Compaction)),
            _ => None,
        }
    }

    fn result_slot(&self, item: Json<'_>) -> Option<Slot> {
        TEXT_RESULTS.iter().any(|kind| item.get("type") == *kind).then(|| slot(item, "output"))
    }

    fn message_slot(&self, item: Json<'_>, is_prompt: bool) -> Option<Slot> {
        is_prompt.then(|| slot(item, "content"))
    }

    fn message(&self, site: Site, text: &str) -> Value {
        let role = if site == Site::SystemReminder { "developer" } else { "user" };
        json!({"role": role, "content": text})
    }

    fn text_part(&self, text: &str) -> Value {
        json!({"type": "input_text", "text": text})
    }

    fn image_part(&self, image: &Image) -> Option<Value> {
        Some(json!({"type": "input_image", "image_url": image.data_url(), "detail": "auto"}))
    }
}

/// OpenAI takes no part of the type `text`. Where there is one, the server is another, and the mail
/// is written as that server is known to take it.
fn slot(item: Json<'_>, key: &str) -> Slot {
    let slot = Slot::new(format!("/{key}"));
    if item.get(key).elements().any(|part| part.get("type") == "text") {
        return slot.with_parts(|text| json!({"type": "text", "text": text}));
    }
    slot
}
