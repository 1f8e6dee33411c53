//! The text of a message, in any format.

use serde_json::Value;

use crate::json::Json;

/// The keys under which the formats keep what a person, a model or a tool wrote, after four others.
const KEYS: [&str; 12] = [
    "type",
    "thought",
    "response",
    "json",
    "content",
    "parts",
    "text",
    "output",
    "functionResponse",
    "function_response",
    "toolResult",
    "guardContent",
];

/// Shows `visit` every string of `item` that the model reads as text, reasoning apart.
pub(crate) fn each_text(item: Json<'_>, visit: &mut dyn FnMut(&str)) {
    if let Some(text) = item.as_str() {
        visit(&text);
    } else if item.is_array() {
        item.elements().for_each(|part| each_text(part, visit));
    } else if item.is_object() {
        let [kind, thought, response, json, texts @ ..] = item.get_each(KEYS);
        if kind == "tool-result" {
            let [kind, value, reason] = item.get("output").get_each(["type", "value", "reason"]);
            if kind == "content" {
                each_text(value, visit)
            } else {
                each_leaf(value, visit)
            }
            each_text(reason, visit);
        } else if kind == "function_result" {
            let result = item.get("result");
            if result.is_array() { each_text(result, visit) } else { each_leaf(result, visit) }
        } else if kind != "reasoning" && !thought.is_true() {
            texts.into_iter().for_each(|text| each_text(text, visit));
            each_leaf(response, visit);
            // Bedrock's parts have no type.
            if kind.is_null() && !json.is_null() {
                each_leaf(json, visit);
            }
        }
    }
}

/// Structured results.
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
