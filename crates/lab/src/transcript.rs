//! A conversation as a list of OpenAI chat messages.

use serde_json::{Value, json};

pub(crate) fn user_message(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

pub(crate) fn as_transcript<T>(messages: &mut Vec<Value>, edit: impl FnOnce(&mut Value) -> T) -> T {
    let mut list = Value::Array(std::mem::take(messages));
    let result = edit(&mut list);
    *messages = list.as_array_mut().map(std::mem::take).unwrap_or_default();
    result
}
