//! The rules on the order of roles that some servers add to those of their API.

use serde::Deserialize;

use super::transcript::Transcript;
use super::validate::elements;

/// How strict the model is about the order of roles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// Only as strict as the API. OpenAI Responses lets a message stand before a call's result.
    Any,
    /// Results come directly after their calls.
    #[default]
    ResultsFirst,
    /// That too, no two user messages stand in a row, and only the model speaks after a result.
    Strict,
}

impl Order {
    pub(super) fn check(self, transcript: &Transcript) -> Result<(), String> {
        let (mut open, mut last) = (0_usize, "");
        for (at, messages) in transcript.iter().enumerate() {
            for (block, message) in messages.iter().enumerate() {
                let role = message["role"].as_str().unwrap_or_default();
                let broken = match (self, last, role) {
                    (Self::Any, ..) | (_, _, "tool") => None,
                    _ if open > 0 => Some("stands between tool calls and their results"),
                    (Self::Strict, "user", "user") if block == 0 => Some("follows a user message"),
                    (Self::Strict, "tool", _) if role != "assistant" => Some("follows a result"),
                    _ => None,
                };
                if let Some(broken) = broken {
                    return Err(format!("item {at}: this {role} message {broken}"));
                }
                open += elements(&message["tool_calls"]).len();
                open = open.saturating_sub(usize::from(role == "tool"));
                last = role;
            }
        }
        Ok(())
    }
}
