//! An error, as each API writes it.

use serde_json::{Value, json};

use super::api::Api;
use super::reply::ApiError;

/// The body of an error's response.
pub(super) fn body(api: Api, error: &ApiError) -> Value {
    let (status, message) = (error.status, message(api, error));
    match api {
        Api::Chat | Api::Responses => {
            let (kind, code) = match status {
                _ if error.full_context => {
                    ("invalid_request_error", Some("context_length_exceeded"))
                }
                401 => ("invalid_request_error", Some("invalid_api_key")),
                429 => ("requests", Some("rate_limit_exceeded")),
                500.. => ("server_error", None),
                _ => ("invalid_request_error", None),
            };
            json!({"error": {"message": message, "type": kind, "param": null, "code": code}})
        }
        Api::Anthropic => {
            let kind = match status {
                401 => "authentication_error",
                403 => "permission_error",
                413 => "request_too_large",
                429 => "rate_limit_error",
                529 => "overloaded_error",
                500.. => "api_error",
                _ => "invalid_request_error",
            };
            json!({"type": "error", "error": {"type": kind, "message": message}})
        }
        Api::Gemini => {
            let name = match status {
                401 => "UNAUTHENTICATED",
                403 => "PERMISSION_DENIED",
                429 => "RESOURCE_EXHAUSTED",
                503 => "UNAVAILABLE",
                500.. => "INTERNAL",
                _ => "INVALID_ARGUMENT",
            };
            let mut error = json!({"code": status, "message": message, "status": name});
            if status == 429 {
                let kind = "type.googleapis.com/google.rpc.RetryInfo";
                error["details"] = json!([{"@type": kind, "retryDelay": "0.001s"}]);
            }
            json!({"error": error})
        }
    }
}

/// What follows status 200: an event of a stream, or a whole body.
pub(super) fn inside_200(api: Api, number: usize, stream: bool, error: &ApiError) -> Value {
    let body = body(api, error);
    if api != Api::Responses {
        return body;
    }
    let other = if error.status < 500 { "invalid_prompt" } else { "server_error" };
    let code = body["error"]["code"].as_str().unwrap_or(other);
    let response = json!({
        "id": format!("resp_{number}"), "object": "response", "created_at": 1, "model": "scripted",
        "status": "failed", "error": {"code": code, "message": body["error"]["message"]},
        "output": [], "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
    });
    if stream { json!({"type": "response.failed", "response": response}) } else { response }
}

/// Clients know a full context by these words.
fn message(api: Api, error: &ApiError) -> &str {
    match api {
        _ if !error.full_context => &error.message,
        Api::Chat => {
            "This model's maximum context length is 128000 tokens. However, your messages resulted \
             in 130000 tokens. Please reduce the length of the messages."
        }
        Api::Responses => {
            "Your input exceeds the context window of this model. Please adjust your input and try \
             again."
        }
        Api::Anthropic => "prompt is too long: 210000 tokens > 200000 maximum",
        Api::Gemini => {
            "The input token count (1100000) exceeds the maximum number of tokens allowed (1048576)."
        }
    }
}
