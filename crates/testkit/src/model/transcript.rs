//! Each API's transcript as Chat messages, so that one test can read them all.

use serde_json::{Value, json};

use super::api::Api;
use super::validate::elements;

/// For each message or item on the wire, its Chat messages. Each block of a user's message is one,
/// so that a block that splits or joins shows as a change.
pub(super) type Transcript = Vec<Vec<Value>>;

pub(super) fn read(api: Api, body: &Value) -> Transcript {
    match api {
        Api::Chat => elements(&body["messages"]).iter().map(|it| vec![it.clone()]).collect(),
        Api::Responses => responses(&body["input"]),
        Api::Anthropic => elements(&body["messages"]).iter().map(anthropic).collect(),
        Api::Gemini => elements(&body["contents"]).iter().map(gemini).collect(),
    }
}

/// All the strings in a value, a line each.
pub(super) fn strings(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(strings).collect::<Vec<_>>().join("\n"),
        Value::Object(fields) => fields.values().map(strings).collect::<Vec<_>>().join("\n"),
        _ => String::new(),
    }
}

fn text(content: &Value) -> String {
    let parts = elements(content).iter().filter_map(|part| part["text"].as_str());
    content.as_str().map_or_else(|| parts.collect::<Vec<_>>().join("\n"), String::from)
}

fn call(id: &Value, name: &Value) -> Value {
    json!({"id": id, "function": {"name": name}})
}

fn result(id: &Value, content: impl Into<Value>) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": content.into()})
}

fn assistant(content: &Value, calls: Vec<Value>) -> Vec<Value> {
    let mut message = json!({"role": "assistant", "content": text(content)});
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    vec![message]
}

pub(super) fn responses(items: &Value) -> Transcript {
    if items.is_string() {
        return vec![vec![json!({"role": "user", "content": items})]];
    }
    let mut messages: Vec<Value> = Vec::new();
    for item in elements(items) {
        match item["type"].as_str().unwrap_or("message") {
            "function_call" | "custom_tool_call" => {
                let call = call(&item["call_id"], &item["name"]);
                let batch = messages.last_mut().and_then(|last| last.get_mut("tool_calls"));
                match batch.and_then(Value::as_array_mut) {
                    Some(batch) => batch.push(call),
                    None => messages.push(json!({"role": "assistant", "tool_calls": [call]})),
                }
            }
            "function_call_output" | "custom_tool_call_output" => {
                messages.push(result(&item["call_id"], item["output"].clone()));
            }
            "message" => messages.push(json!({"role": item["role"], "content": item["content"]})),
            _ => {}
        }
    }
    messages.into_iter().map(|message| vec![message]).collect()
}

fn anthropic(message: &Value) -> Vec<Value> {
    let (role, content) = (&message["role"], &message["content"]);
    if role == "assistant" {
        let calls = elements(content).iter().filter(|block| block["type"] == "tool_use");
        return assistant(content, calls.map(|it| call(&it["id"], &it["name"])).collect());
    }
    if content.is_string() {
        return vec![json!({"role": role, "content": content})];
    }
    let as_chat = |block: &Value| match block["type"].as_str() {
        Some("tool_result") => result(&block["tool_use_id"], text(&block["content"])),
        _ => json!({"role": role, "content": block["text"]}),
    };
    elements(content).iter().map(as_chat).collect()
}

fn gemini(turn: &Value) -> Vec<Value> {
    let parts = elements(&turn["parts"]).iter();
    if turn["role"] == "model" {
        let calls = parts.filter_map(|part| part.get("functionCall"));
        return assistant(&turn["parts"], calls.map(|it| call(&it["name"], &it["name"])).collect());
    }
    let as_chat = |part: &Value| match part.get("functionResponse") {
        Some(response) => result(&response["name"], strings(&response["response"])),
        None => json!({"role": "user", "content": part["text"]}),
    };
    parts.map(as_chat).collect()
}
