//! Messages that have `parts` as Gemini's do, but that no model's API reads.

use super::Dialect;
use crate::json::Json;
use crate::{Error, Result};

const UI_MESSAGE: &str = "this is a UI message of the AI SDK, which no model reads (pass the \
                          messages through convertToModelMessages first)";
/// How other libraries say what a part is. In Gemini, its key says that.
const TAGS: [&str; 3] = ["type", "kind", "part_kind"];

/// Why mail in `item` would not reach a model that speaks `dialect`, if its `parts` are the cause.
pub(super) fn problem(dialect: &dyn Dialect, item: Json<'_>) -> Option<String> {
    let parts = item.member("parts").filter(|parts| parts.is_array())?;
    if is_ui_message(item) {
        return Some(UI_MESSAGE.into());
    }
    if dialect.parts_key() != "parts" {
        let problem = || "it has \"parts\" where this format has \"content\"".into();
        return item.get("content").is_null().then(problem);
    }
    parts.elements().enumerate().find_map(|(index, part)| {
        let tag = TAGS.iter().find(|tag| part.get(tag).is_string())?;
        Some(format!("part {index} of \"parts\" has a {tag:?}, which no part of Gemini has"))
    })
}

/// Fails if `items`, which are at the pointer `list`, include a UI message.
pub(super) fn refuse_ui_messages(items: Json<'_>, list: &str) -> Result<()> {
    match items.elements().position(is_ui_message) {
        Some(index) => Err(Error::malformed(format!("{list}/{index}"), UI_MESSAGE)),
        None => Ok(()),
    }
}

fn is_ui_message(item: Json<'_>) -> bool {
    let [id, role, parts] = item.get_each(["id", "role", "parts"]);
    // OpenTelemetry's record of a message has typed parts too, with their text under "content".
    let is_ui_part = |part: Json<'_>| part.get("type").is_string() && part.get("content").is_null();
    let is_empty = parts.is_array() && parts.elements().next().is_none();
    role.is_string()
        && role != "model"
        && (parts.elements().any(is_ui_part) || (is_empty && id.is_string()))
}
