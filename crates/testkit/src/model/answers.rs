//! An answer, as each API writes it: whole, and as a stream.

use serde_json::{Value, json};

use super::api::Api;
use super::reply::Reply;
use super::request::Request;

pub(super) struct Answer {
    /// The body, when it is not streamed.
    pub whole: Value,
    /// The events before any output.
    pub opening: Vec<Value>,
    /// The events up to and with the first output.
    pub first: Vec<Value>,
    pub rest: Vec<Value>,
}

pub(super) fn write(request: &Request, reply: &Reply) -> Answer {
    let model = request.body["model"].as_str().unwrap_or("scripted");
    let tokens = reply.input_tokens.unwrap_or(1);
    match request.api {
        Api::Chat => chat(request.number, model, tokens, reply),
        Api::Responses => responses(request.number, model, tokens, reply),
        Api::Anthropic => anthropic(request.number, model, tokens, reply),
        Api::Gemini => gemini(tokens, reply),
    }
}

/// `object`, with these fields added or replaced.
fn with(object: &Value, fields: Value) -> Value {
    let (Value::Object(mut object), Value::Object(fields)) = (object.clone(), fields) else {
        unreachable!("both are written as objects")
    };
    object.extend(fields);
    object.into()
}

/// Cuts `events` after the first one that is output.
fn split(mut events: Vec<Value>, is_output: impl Fn(&Value) -> bool) -> (Vec<Value>, Vec<Value>) {
    let rest = events.split_off(events.iter().position(is_output).map_or(0, |at| at + 1));
    (events, rest)
}

fn chat(number: usize, model: &str, tokens: u64, reply: &Reply) -> Answer {
    let mut message = json!({"role": "assistant", "content": reply.text});
    let mut deltas = Vec::from_iter(reply.text.iter().map(|text| json!({"content": text})));
    let mut calls = Vec::new();
    for (n, call) in reply.calls.iter().enumerate() {
        let function = json!({"name": call.name, "arguments": call.arguments.to_string()});
        let id = format!("call_{number}_{n}");
        calls.push(json!({"id": id, "type": "function", "function": function}));
        deltas.push(json!({"tool_calls": [with(&calls[n], json!({"index": n}))]}));
    }
    let reason = if calls.is_empty() { "stop" } else { "tool_calls" };
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    let head = json!({"id": format!("chatcmpl-{number}"), "created": 1, "model": model});
    let usage =
        json!({"prompt_tokens": tokens, "completion_tokens": 1, "total_tokens": tokens + 1});
    let chunk = |delta: Value, reason: Option<&str>| {
        let choice = json!({"index": 0, "delta": delta, "finish_reason": reason});
        with(&head, json!({"object": "chat.completion.chunk", "choices": [choice]}))
    };
    let (first, mut rest) = split(deltas.into_iter().map(|it| chunk(it, None)).collect(), |_| true);
    rest.push(with(&chunk(json!({}), Some(reason)), json!({"usage": usage})));
    rest.push("[DONE]".into());
    let choice = json!({"index": 0, "message": message, "finish_reason": reason});
    let fields = json!({"object": "chat.completion", "choices": [choice], "usage": usage});
    let opening = vec![chunk(json!({"role": "assistant", "content": ""}), None)];
    Answer { whole: with(&head, fields), opening, first, rest }
}

fn responses(number: usize, model: &str, tokens: u64, reply: &Reply) -> Answer {
    let (mut output, mut events) = (Vec::new(), Vec::new());
    // Adds an item: how it differs while it is empty, and the events that fill it.
    let mut add = |item: Value, empty: Value, filling: Vec<Value>| {
        let index = json!({"output_index": output.len()});
        let begun = with(&with(&item, empty), json!({"status": "in_progress"}));
        events.push(with(&index, json!({"type": "response.output_item.added", "item": begun})));
        let place = with(&index, json!({"item_id": item["id"]}));
        events.extend(filling.into_iter().map(|event| with(&place, event)));
        events.push(with(&index, json!({"type": "response.output_item.done", "item": item})));
        output.push(item);
    };
    if let Some(text) = &reply.text {
        let part = |text: &str| json!({"type": "output_text", "text": text, "annotations": []});
        let item = json!({
            "type": "message", "id": format!("msg_{number}"), "role": "assistant",
            "status": "completed", "content": [part(text)],
        });
        let filling = [
            json!({"type": "response.content_part.added", "part": part("")}),
            json!({"type": "response.output_text.delta", "delta": text, "logprobs": []}),
            json!({"type": "response.output_text.done", "text": text, "logprobs": []}),
            json!({"type": "response.content_part.done", "part": part(text)}),
        ];
        let filling = filling.map(|event| with(&event, json!({"content_index": 0})));
        add(item, json!({"content": []}), filling.into());
    }
    for (n, call) in reply.calls.iter().enumerate() {
        let (name, arguments) = (&call.name, call.arguments.to_string());
        let mut item = json!({
            "type": "function_call", "id": format!("fc_{number}_{n}"), "status": "completed",
            "call_id": format!("call_{number}_{n}"), "name": name, "arguments": arguments,
        });
        if let Some(namespace) = &call.namespace {
            item["namespace"] = json!(namespace);
        }
        let done = json!({"type": "response.function_call_arguments.done", "name": name});
        let filling = vec![
            json!({"type": "response.function_call_arguments.delta", "delta": arguments}),
            with(&done, json!({"arguments": arguments})),
        ];
        add(item, json!({"arguments": ""}), filling);
    }
    let begun = json!({
        "id": format!("resp_{number}"), "object": "response", "created_at": 1, "model": model,
        "status": "in_progress", "output": [],
        "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
    });
    let usage = json!({
        "input_tokens": tokens, "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": 1, "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": tokens + 1,
    });
    let whole = with(&begun, json!({"status": "completed", "output": output, "usage": usage}));
    let (first, mut rest) = split(events, |event| event["delta"].is_string());
    rest.push(json!({"type": "response.completed", "response": whole}));
    let opening = ["response.created", "response.in_progress"];
    let opening = opening.map(|kind| json!({"type": kind, "response": begun})).into();
    Answer { whole, opening, first, rest }
}

fn anthropic(number: usize, model: &str, tokens: u64, reply: &Reply) -> Answer {
    let (mut content, mut events) = (Vec::new(), Vec::new());
    let mut add = |block: Value, empty: Value, delta: Value| {
        let (index, begun) = (content.len(), with(&block, empty));
        events.push(json!({"type": "content_block_start", "index": index, "content_block": begun}));
        events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        events.push(json!({"type": "content_block_stop", "index": index}));
        content.push(block);
    };
    if let Some(text) = &reply.text {
        let delta = json!({"type": "text_delta", "text": text});
        add(json!({"type": "text", "text": text}), json!({"text": ""}), delta);
    }
    for (n, call) in reply.calls.iter().enumerate() {
        let (id, input) = (format!("toolu_{number}_{n}"), &call.arguments);
        let block = json!({"type": "tool_use", "id": id, "name": call.name, "input": input});
        let delta = json!({"type": "input_json_delta", "partial_json": input.to_string()});
        add(block, json!({"input": {}}), delta);
    }
    let usage = json!({"input_tokens": tokens, "output_tokens": 1});
    let begun = json!({
        "id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": model,
        "content": [], "stop_reason": null, "stop_sequence": null, "usage": usage,
    });
    let reason = if reply.calls.is_empty() { "end_turn" } else { "tool_use" };
    let (first, mut rest) = split(events, |event| event["type"] == "content_block_delta");
    let stop = json!({"stop_reason": reason, "stop_sequence": null});
    rest.push(json!({"type": "message_delta", "delta": stop, "usage": usage}));
    rest.push(json!({"type": "message_stop"}));
    let whole = with(&begun, json!({"content": content, "stop_reason": reason}));
    Answer { whole, opening: vec![json!({"type": "message_start", "message": begun})], first, rest }
}

fn gemini(tokens: u64, reply: &Reply) -> Answer {
    let calls = reply.calls.iter();
    let calls =
        calls.map(|call| json!({"functionCall": {"name": call.name, "args": call.arguments}}));
    let parts: Vec<_> = reply.text.iter().map(|text| json!({"text": text})).chain(calls).collect();
    let usage = json!({
        "promptTokenCount": tokens, "candidatesTokenCount": 1, "totalTokenCount": tokens + 1,
    });
    let candidate = |parts: &[Value]| json!({"content": {"role": "model", "parts": parts}});
    let last = |parts: &[Value]| {
        let candidate = with(&candidate(parts), json!({"finishReason": "STOP"}));
        json!({"candidates": [candidate], "usageMetadata": usage})
    };
    let chunks = parts.chunks(1).map(|part| json!({"candidates": [candidate(part)]}));
    let (first, mut rest) = split(chunks.collect(), |_| true);
    rest.push(last(&[json!({"text": ""})]));
    Answer { whole: last(&parts), opening: Vec::new(), first, rest }
}
