//! The APIs that the model speaks.

use serde::Serialize;
use serde_json::Value;

use super::{images, validate};

/// One of the model APIs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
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
    /// Its endpoint, after the model's URL.
    pub fn path(self) -> &'static str {
        match self {
            Self::Chat => "/chat/completions",
            Self::Responses => "/responses",
            Self::Anthropic => "/messages",
            Self::Gemini => "/models/test:generateContent",
        }
    }

    pub(super) fn at(path: &str) -> Option<Self> {
        if path.ends_with(":generateContent") || path.ends_with(":streamGenerateContent") {
            return Some(Self::Gemini);
        }
        [Self::Chat, Self::Responses, Self::Anthropic]
            .into_iter()
            .find(|api| path.ends_with(api.path()))
    }

    /// The request's key for its transcript.
    pub fn key(self) -> &'static str {
        match self {
            Self::Chat | Self::Anthropic => "messages",
            Self::Responses => "input",
            Self::Gemini => "contents",
        }
    }

    /// Why the real API would refuse this request's transcript, if it would.
    pub fn validate(self, request: &Value) -> Result<(), String> {
        match self {
            Self::Chat => validate::chat(request),
            Self::Responses => validate::responses(request),
            Self::Anthropic => validate::anthropic(request),
            Self::Gemini => validate::gemini(request),
        }?;
        images::check(self, &images::read(self, request))
    }
}
