//! A client of the scripted model, in each API.

use drift_guard_testkit::{Api, Model};
use serde_json::{Value, json};

use crate::support::say;

pub const FORMATS: [(Api, &str); 4] = [
    (Api::Chat, "openai-chat"),
    (Api::Responses, "openai-responses"),
    (Api::Anthropic, "anthropic"),
    (Api::Gemini, "gemini"),
];

pub fn prompt(api: Api) -> Value {
    match api {
        Api::Gemini => json!([{"role": "user", "parts": [{"text": "go"}]}]),
        _ => json!([say("user", "go")]),
    }
}

pub fn post(model: &Model, api: Api, items: &Value) -> Result<Value, ureq::Error> {
    let client = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let body = json!({api.key(): items}).to_string();
    let text = client.post(model.url() + api.path()).send(body)?.body_mut().read_to_string()?;
    Ok(serde_json::from_str(&text).unwrap())
}

/// The model's turn and the results of its calls, as each API's client would keep them.
pub fn play(api: Api, reply: &Value) -> (Vec<Value>, Vec<Value>) {
    let each = |calls: &Value, result: fn(&Value) -> Option<Value>| -> Vec<Value> {
        calls.as_array().into_iter().flatten().filter_map(result).collect()
    };
    let in_one = |key: &str, results: Vec<Value>| {
        Vec::from_iter((!results.is_empty()).then(|| json!({"role": "user", key: results})))
    };
    match api {
        Api::Chat => {
            let turn = &reply["choices"][0]["message"];
            let results = each(&turn["tool_calls"], |call| {
                Some(json!({"role": "tool", "tool_call_id": call["id"], "content": "ok"}))
            });
            (vec![turn.clone()], results)
        }
        Api::Responses => {
            let results = each(&reply["output"], |call| {
                let id = call.get("call_id")?;
                Some(json!({"type": "function_call_output", "call_id": id, "output": "ok"}))
            });
            (reply["output"].as_array().unwrap().clone(), results)
        }
        Api::Anthropic => {
            let results = each(&reply["content"], |call| {
                Some(
                    json!({"type": "tool_result", "tool_use_id": call.get("id")?, "content": "ok"}),
                )
            });
            let turn = json!({"role": "assistant", "content": reply["content"]});
            (vec![turn], in_one("content", results))
        }
        Api::Gemini => {
            let turn = &reply["candidates"][0]["content"];
            let results = each(&turn["parts"], |call| {
                let name = &call.get("functionCall")?["name"];
                Some(json!({"functionResponse": {"name": name, "response": {"rows": 3}}}))
            });
            (vec![turn.clone()], in_one("parts", results))
        }
    }
}
