//! The text of a message, in any format.

use serde_json::Value;

use crate::json::Json;

/// The keys under which the formats keep what a person, a model or a tool wrote, after three others.
const KEYS: [&str; 9] = [
    "type",
    "thought",
    "response",
    "content",
    "parts",
    "text",
    "output",
    "functionResponse",
    "function_response",
];

/// Shows `visit` every string of `item` that the model reads as text, reasoning apart.
pub(crate) fn each_text(item: Json<'_>, visit: &mut dyn FnMut(&str)) {
    if let Some(text) = item.as_str() {
        visit(&text);
    } else if item.is_array() {
        item.elements().for_each(|part| each_text(part, visit));
    } else if item.is_object() {
        let [kind, thought, response, texts @ ..] = item.get_each(KEYS);
        if kind != "reasoning" && !thought.is_true() {
            texts.into_iter().for_each(|text| each_text(text, visit));
            each_leaf(response, visit);
        }
    }
}

/// Gemini's structured results.
fn each_leaf(value: Json<'_>, visit: &mut dyn FnMut(&str)) {
    if let Some(text) = value.as_str() {
        return visit(&text);
    }
    match value.shallow() {
        Value::Null => {}
        Value::Number(number) => number.as_f64().into_iter().for_each(|it| visit(&it.to_string())),
        Value::Bool(flag) => visit(&flag.to_string()),
        _ => value.children().for_each(|it| each_leaf(it, visit)),
    }
}
