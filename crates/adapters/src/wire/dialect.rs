//! The few facts in which one list of messages differs from another.

use drift_guard_core::words::quote;
use drift_guard_core::{Block, Site};
use serde_json::{Value, json};

/// What one element of the list is.
pub(crate) enum Item<'a> {
    /// Instructions. They come and go, and say nothing about where the loop stands.
    System,
    User,
    /// The model's turn, or part of it, with the calls that need a result.
    Model(Vec<Call<'a>>),
    /// Tool results, each with its call's id if it has one. Empty if none is for the model.
    Results(Vec<Option<&'a str>>),
}

pub(crate) struct Call<'a> {
    pub id: Option<&'a str>,
    pub name: &'a Value,
    pub arguments: &'a Value,
}

/// An item, or what is wrong with it.
pub(crate) type Reading<'a> = Result<Item<'a>, String>;

/// A string, or a list of parts, that text can be added to.
pub(crate) struct Slot {
    /// A JSON pointer from the item.
    pub path: String,
    pub part: fn(&str) -> Value,
}

impl Slot {
    pub fn new(path: impl Into<String>, part: fn(&str) -> Value) -> Self {
        Self { path: path.into(), part }
    }
}

pub(crate) trait Dialect: Sync {
    /// The request's key for the list.
    fn key(&self) -> &'static str;

    /// Whether a string under that key stands for one prompt.
    fn takes_bare_prompt(&self) -> bool {
        false
    }

    fn read<'a>(&self, item: &'a Value) -> Reading<'a>;

    /// Whether a tool that the server runs is still open after `turn`, the model's last items. The
    /// mail then waits: text beside a result is refused, and a result may go to the tool's code.
    fn waits_for_server(&self, _turn: &[Value]) -> bool {
        false
    }

    /// The end of the last result in `item`, unless that result cannot hold text.
    fn result_slot(&self, item: &Value) -> Option<Slot>;

    /// Where other blocks join `item`, a prompt or results. `None` gives each its own message.
    fn message_slot(&self, item: &Value, is_prompt: bool) -> Option<Slot>;

    fn message(&self, site: Site, text: &str) -> Value;
}

/// What `blocks` add to the end of a string.
pub(crate) fn append_text<'a>(blocks: impl IntoIterator<Item = &'a Block>) -> String {
    let mut text = String::new();
    blocks.into_iter().for_each(|block| block.append_to(&mut text));
    text
}

pub(crate) fn text_part(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// The list under `key`. SDKs write `null` for a list that they leave out.
pub(crate) fn array<'a>(item: &'a Value, key: &str) -> Result<&'a [Value], String> {
    match &item[key] {
        Value::Array(elements) => Ok(elements),
        Value::Null => Ok(&[]),
        _ => Err(format!("{key:?} must be a list")),
    }
}

/// The parts under `key`: none if it is a string.
pub(crate) fn content<'a>(item: &'a Value, key: &str) -> Result<&'a [Value], String> {
    if item[key].is_string() {
        return Ok(&[]);
    }
    array(item, key).map_err(|_| format!("{key:?} must be a string or a list of parts"))
}

/// As [`content`], where each part must say what it is.
pub(super) fn typed_content<'a>(item: &'a Value, key: &str) -> Result<&'a [Value], String> {
    let parts = content(item, key)?;
    match parts.iter().position(|part| !part["type"].is_string()) {
        Some(index) => Err(format!("part {index} of {key:?} has no \"type\"")),
        None => Ok(parts),
    }
}

pub(super) fn unknown_role(item: &Value, api: &str) -> String {
    match item["role"].as_str() {
        Some(role) => format!("{api} has no role {}", quote(role)),
        None => format!("expected a message of {api}, with a \"role\""),
    }
}
