//! A turn, as each API writes it.

use serde_json::{Value, json};

use crate::{Api, Turn};

pub(crate) fn body(api: Api, call: usize, turn: &Turn) -> Value {
    let (calls, text) = match turn {
        Turn::Calls(calls) => (calls.as_slice(), None),
        Turn::Answer(text) => (&[][..], Some(text)),
    };
    let each = |write: fn(String, &str, &Value) -> Value| -> Vec<Value> {
        let numbered = calls.iter().enumerate();
        numbered.map(|(n, (name, input))| write(format!("call_{call}_{n}"), name, input)).collect()
    };
    let id = format!("reply_{call}");
    match api {
        Api::Chat => {
            let mut message = json!({"role": "assistant", "content": text});
            if text.is_none() {
                message["tool_calls"] = each(|id, name, input| {
                    let function = json!({"name": name, "arguments": input.to_string()});
                    json!({"id": id, "type": "function", "function": function})
                })
                .into();
            }
            let reason = if text.is_some() { "stop" } else { "tool_calls" };
            json!({
                "id": id, "object": "chat.completion", "created": 0, "model": "test",
                "choices": [{"index": 0, "message": message, "finish_reason": reason}],
                "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
            })
        }
        Api::Responses => {
            let mut output = each(|id, name, input| {
                json!({
                    "type": "function_call", "id": format!("fc_{id}"), "call_id": id,
                    "name": name, "arguments": input.to_string(), "status": "completed",
                })
            });
            output.extend(text.map(|text| {
                json!({
                    "type": "message", "id": format!("msg_{call}"), "role": "assistant",
                    "status": "completed",
                    "content": [{"type": "output_text", "text": text, "annotations": []}],
                })
            }));
            json!({
                "id": id, "object": "response", "created_at": 0, "model": "test",
                "status": "completed", "output": output,
            })
        }
        Api::Anthropic => {
            let mut content = each(
                |id, name, input| json!({"type": "tool_use", "id": id, "name": name, "input": input}),
            );
            content.extend(text.map(|text| json!({"type": "text", "text": text})));
            json!({
                "id": id, "type": "message", "role": "assistant", "model": "test",
                "content": content,
                "stop_reason": if text.is_some() { "end_turn" } else { "tool_use" },
                "usage": {"input_tokens": 1, "output_tokens": 1},
            })
        }
        Api::Gemini => {
            let mut parts =
                each(|_, name, input| json!({"functionCall": {"name": name, "args": input}}));
            parts.extend(text.map(|text| json!({"text": text})));
            let content = json!({"role": "model", "parts": parts});
            json!({"candidates": [{"content": content, "finishReason": "STOP"}]})
        }
    }
}
