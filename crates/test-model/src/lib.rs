//! A scripted model on a loopback port, for tests.
//!
//! It speaks OpenAI Chat, OpenAI Responses, Anthropic Messages and Gemini, without streaming, and
//! answers 400 to a transcript that the real API would refuse. It shares no code with the adapters,
//! so that it can judge them.

mod reply;
mod server;
mod validate;

use serde_json::Value;

pub use server::Model;

/// One of the model APIs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    /// OpenAI Chat Completions.
    Chat,
    /// OpenAI Responses.
    Responses,
    /// Anthropic Messages.
    Anthropic,
    /// Gemini's `generateContent`.
    Gemini,
}

impl Api {
    const ALL: [Self; 4] = [Self::Chat, Self::Responses, Self::Anthropic, Self::Gemini];

    /// Its endpoint, after [`Model::url`].
    pub fn path(self) -> &'static str {
        match self {
            Self::Chat => "/chat/completions",
            Self::Responses => "/responses",
            Self::Anthropic => "/messages",
            Self::Gemini => "/models/test:generateContent",
        }
    }

    /// Why the real API would refuse this request's transcript, if it would.
    pub fn validate(self, request: &Value) -> Result<(), String> {
        match self {
            Self::Chat => validate::chat(request),
            Self::Responses => validate::responses(request),
            Self::Anthropic => validate::anthropic(request),
            Self::Gemini => validate::gemini(request),
        }
    }
}

/// What the model says.
#[derive(Clone, Debug, PartialEq)]
pub enum Turn {
    /// Calls these tools, each a name and its arguments, in one batch.
    Calls(Vec<(String, Value)>),
    /// Answers with this text.
    Answer(String),
}

impl Turn {
    /// Calls one tool.
    pub fn call(name: &str, arguments: Value) -> Self {
        Self::Calls(vec![(name.into(), arguments)])
    }

    /// Answers.
    pub fn answer(text: &str) -> Self {
        Self::Answer(text.into())
    }
}
