//! The text of a message, in any format.

use serde_json::Value;

use crate::json::Json;

/// The keys under which the formats keep what a person, a model or a tool wrote.
const TEXT_KEYS: &[&str] =
    &["content", "parts", "text", "output", "functionResponse", "function_response"];

/// Shows `visit` every string of `item` that the model reads as text, reasoning apart.
pub(crate) fn each_text(item: Json<'_>, visit: &mut dyn FnMut(&str)) {
    if let Some(text) = item.as_str() {
        visit(&text);
    } else if item.is_array() {
        item.elements().for_each(|part| each_text(part, visit));
    } else if item.is_object() && item.get("type") != "reasoning" && !item.get("thought").is_true()
    {
        TEXT_KEYS.iter().for_each(|key| each_text(item.get(key), visit));
        each_leaf(item.get("response"), visit);
    }
}

/// Gemini's structured results.
fn each_leaf(value: Json<'_>, visit: &mut dyn FnMut(&str)) {
    if let Some(text) = value.as_str() {
        return visit(&text);
    }
    match value.shallow() {
        Value::Number(number) => number.as_f64().into_iter().for_each(|it| visit(&it.to_string())),
        Value::Bool(flag) => visit(&flag.to_string()),
        _ => value.children().for_each(|it| each_leaf(it, visit)),
    }
}
