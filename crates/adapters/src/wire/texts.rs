//! The text of a message, in any format.

use std::borrow::Cow;

use serde_json::Value;

/// The keys under which the formats keep what a person, a model or a tool wrote.
const TEXT_KEYS: &[&str] =
    &["content", "parts", "text", "output", "functionResponse", "function_response"];

/// Every string of `item` that the model reads as text, reasoning apart.
pub(crate) fn texts(item: &Value) -> Vec<Cow<'_, str>> {
    let mut found = Vec::new();
    collect(item, &mut found);
    found
}

fn collect<'a>(value: &'a Value, found: &mut Vec<Cow<'a, str>>) {
    match value {
        Value::String(text) => found.push(text.into()),
        Value::Array(parts) => parts.iter().for_each(|part| collect(part, found)),
        Value::Object(_) if value["type"] != "reasoning" && value["thought"] != true => {
            TEXT_KEYS.iter().for_each(|key| collect(&value[key], found));
            collect_all(&value["response"], found);
        }
        _ => {}
    }
}

/// Gemini's structured results, by sorted key.
fn collect_all<'a>(value: &'a Value, found: &mut Vec<Cow<'a, str>>) {
    match value {
        Value::String(text) => found.push(text.into()),
        Value::Array(elements) => elements.iter().for_each(|it| collect_all(it, found)),
        Value::Object(members) => {
            let mut members: Vec<_> = members.iter().collect();
            members.sort_unstable_by_key(|(key, _)| *key);
            members.into_iter().for_each(|(_, it)| collect_all(it, found));
        }
        Value::Number(number) => found.extend(number.as_f64().map(|it| it.to_string().into())),
        Value::Bool(flag) => found.push(flag.to_string().into()),
        Value::Null => {}
    }
}
