//! A chat completion, made fit to send back.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::eval) struct Reply {
    /// With the fields that we do not know, since some providers want their reasoning back.
    pub message: Value,
    pub prompt_tokens: Option<u64>,
    pub completion_tokens: Option<u64>,
    /// Whether it ended at a limit on tokens.
    #[serde(default)]
    pub cut_off: bool,
}

impl Reply {
    /// `None` if `body` is no completion. `position` makes the ids that a server left out.
    pub fn read(body: &Value, position: usize) -> Option<Self> {
        let choice = &body["choices"][0];
        if choice["finish_reason"] == "error" {
            return None;
        }
        let mut message = choice["message"].as_object()?.clone();
        message.retain(|_, value| !value.is_null() && *value != json!([]));
        message.insert("role".into(), json!("assistant"));
        if let Some(calls) = message.get_mut("tool_calls") {
            let mut ids = HashSet::new();
            for (index, call) in calls.as_array_mut()?.iter_mut().enumerate() {
                call["function"].as_object()?;
                let id = call["id"].as_str().unwrap_or_default();
                if id.is_empty() || !ids.insert(id.to_owned()) {
                    call["id"] = json!(format!("call{position:03}{index:02}"));
                }
                let arguments = &mut call["function"]["arguments"];
                if !arguments.is_string() {
                    *arguments = json!(arguments.to_string());
                }
            }
        } else {
            message.entry("content").or_insert(json!(""));
        }
        let tokens = |name: &str| body["usage"][name].as_u64();
        Some(Self {
            message: message.into(),
            prompt_tokens: tokens("prompt_tokens"),
            completion_tokens: tokens("completion_tokens"),
            cut_off: choice["finish_reason"] == "length",
        })
    }

    pub fn tool_calls(&self) -> &[Value] {
        self.message["tool_calls"].as_array().map_or(&[], Vec::as_slice)
    }

    pub fn text(&self) -> String {
        match &self.message["content"] {
            Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
            content => content.as_str().unwrap_or_default().to_owned(),
        }
    }
}
