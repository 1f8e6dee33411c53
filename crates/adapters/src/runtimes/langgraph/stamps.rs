//! The receipts that a graph's messages carry.

use std::borrow::Cow;

use drift_guard_core::{Block, Receipt, Site};
use serde_json::{Value, json};

use crate::json::Json;
use crate::wire::{Item, Transcript};
use crate::{Error, Result};

/// The key in a message's `response_metadata` that holds the receipt.
pub const RECEIPT_KEY: &str = "drift_guard_receipt";
/// Beside it, in a prompt that bare words have joined: how many lines are the prompt's own.
const OWN_LINES_KEY: &str = "drift_guard_own_lines";
/// How a block starts. Neither can stand inside one.
const OPENINGS: [&str; 2] = ["<system-reminder>\n[drift-guard site=", "[drift-guard site="];

pub(super) fn stamp(message: &mut Value, receipt: &Receipt, number: usize) {
    let receipt = receipt.to_string();
    if message["id"].is_null() {
        message["id"] = format!("{}-{number}", id_prefix(&receipt)).into();
    }
    if !message["response_metadata"].is_object() {
        message["response_metadata"] = serde_json::Map::new().into();
    }
    message["response_metadata"][RECEIPT_KEY] = receipt.into();
}

/// Bare words have no heading to be found by. `before` is the state's last message without them.
pub(super) fn note_bare_words(message: &mut Value, before: &Value) {
    let is_prompt = message["id"] == before["id"] && before["tool_call_id"].is_null();
    if let Some(prompt) = before["content"].as_str().filter(|_| is_prompt) {
        message["response_metadata"][OWN_LINES_KEY] = prompt.split('\n').count().into();
    }
}

/// A receipt starts with its mailbox's epoch and its batch's number, so this is unique.
fn id_prefix(receipt: &str) -> &str {
    &receipt[..receipt.floor_char_boundary(40)]
}

fn receipt_of(message: Json<'_>) -> Option<Cow<'_, str>> {
    message.get("response_metadata").get(RECEIPT_KEY).as_str()
}

/// The newest batch in a state. The older ones were settled, or taken out, before it was taken.
pub(super) struct Newest<'a> {
    pub receipt: Receipt,
    /// Whether a turn of the model follows it.
    pub is_answered: bool,
    messages: Vec<Cow<'a, Value>>,
}

impl<'a> Newest<'a> {
    pub fn find(transcript: &Transcript<'a>) -> Result<Option<Self>> {
        let mut messages = transcript.items.iter().rev();
        let found = messages.find_map(|(index, message)| Some((index, receipt_of(message)?)));
        let Some((index, text)) = found else { return Ok(None) };
        let malformed = |error| Error::malformed(transcript.pointer(index), format!("{error}"));
        let stamped =
            transcript.items.iter().filter(|(_, it)| receipt_of(*it).as_ref() == Some(&text));
        let mut later = index + 1..transcript.items.len();
        Ok(Some(Self {
            receipt: text.parse().map_err(malformed)?,
            is_answered: later.any(|at| matches!(transcript.read(at), Ok(Item::Model(_)))),
            messages: stamped.map(|(_, it)| it.to_value()).collect(),
        }))
    }

    /// Where its blocks stand. The node never looks for their texts.
    pub fn blocks(&self) -> Vec<Block> {
        let site = |message: &Value| match message["tool_call_id"].is_null() {
            true => Site::PendingUser,
            false => Site::ToolResultAppendix,
        };
        self.messages.iter().map(|message| Block::new(site(message), "")).collect()
    }

    /// The update that takes it out of the state.
    pub fn removal(&self) -> Vec<Value> {
        let receipt = self.receipt.to_string();
        let without_mail = |message: &Cow<'_, Value>| {
            if message["id"].as_str().is_some_and(|id| id.starts_with(id_prefix(&receipt))) {
                return json!({"type": "remove", "id": message["id"]});
            }
            let mut copy = Value::clone(message);
            copy["response_metadata"].as_object_mut().map(|it| it.shift_remove(RECEIPT_KEY));
            let own_lines = copy["response_metadata"]
                .as_object_mut()
                .and_then(|it| it.shift_remove(OWN_LINES_KEY)?.as_u64());
            match (&mut copy["content"], own_lines) {
                (Value::String(text), Some(lines)) => {
                    *text = Vec::from_iter(text.split('\n').take(lines as usize)).join("\n");
                }
                (Value::String(text), None) => cut_last_block(text),
                (Value::Array(parts), _) => _ = parts.pop(),
                _ => {}
            }
            copy
        };
        self.messages.iter().map(without_mail).collect()
    }
}

fn cut_last_block(text: &mut String) {
    let [in_tags, plain] = OPENINGS.map(|opening| text.rfind(&format!("\n{opening}")));
    let is_in_tags = text.ends_with("</system-reminder>");
    text.truncate(if is_in_tags { in_tags } else { plain }.unwrap_or(text.len()));
}
