//! OpenAI Responses.

use drift_guard_core::Site;
use serde_json::{Value, json};

use super::dialect::{typed_content, unknown_role};
use super::{Call, Dialect, Item, Reading, Slot};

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

pub(super) struct OpenAiResponses;

impl Dialect for OpenAiResponses {
    fn key(&self) -> &'static str {
        "input"
    }

    fn takes_bare_prompt(&self) -> bool {
        true
    }

    fn read<'a>(&self, item: &'a Value) -> Reading<'a> {
        let id = item["call_id"].as_str();
        match (item["role"].as_str(), item["type"].as_str()) {
            (Some("system" | "developer"), _) => Ok(Item::System),
            (Some("user"), _) => typed_content(item, "content").map(|_| Item::User),
            (Some("assistant"), _) => Ok(Item::Model(Vec::new())),
            (_, Some(kind)) if CALLS.contains(&kind) => {
                let arguments = item.get("arguments").unwrap_or(&item["input"]);
                Ok(Item::Model(vec![Call { id, name: &item["name"], arguments }]))
            }
            (_, Some(kind)) if kind.ends_with("_output") || kind == "mcp_approval_response" => {
                if TEXT_RESULTS.contains(&kind) {
                    typed_content(item, "output")?;
                }
                // This result goes to the model's program, which is still running: the mail waits.
                let is_for_program = item["caller"]["type"] == "program";
                Ok(Item::Results(if is_for_program { Vec::new() } else { vec![id] }))
            }
            // Reasoning, hosted tools, references: all of it the model has seen.
            (None, Some(kind)) if kind != "message" => Ok(Item::Model(Vec::new())),
            (None, None) if item["id"].is_string() => Ok(Item::Model(Vec::new())),
            _ => Err(unknown_role(item, "OpenAI Responses")),
        }
    }

    fn result_slot(&self, item: &Value) -> Option<Slot> {
        TEXT_RESULTS.iter().any(|kind| item["type"] == *kind).then(|| Slot::new("/output", part))
    }

    fn message_slot(&self, item: &Value, is_prompt: bool) -> Option<Slot> {
        is_prompt.then(|| Slot::new(if item.is_string() { "" } else { "/content" }, part))
    }

    fn message(&self, site: Site, text: &str) -> Value {
        let role = if site == Site::SystemReminder { "developer" } else { "user" };
        json!({"role": role, "content": text})
    }
}

fn part(text: &str) -> Value {
    json!({"type": "input_text", "text": text})
}
