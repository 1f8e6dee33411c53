//! The formats by name, each as an adapter.

use std::fmt;
use std::str::FromStr;

use drift_guard_core::Block;
use serde_json::Value;

use super::dialect::Dialect;
use super::transcript::Transcript;
use super::{
    ai_sdk, anthropic, bedrock_converse, gemini, gemini_interactions, openai_chat, openai_responses,
};
use crate::boundary_hook::Outputs;
use crate::json::Json;
use crate::{Boundary, BoundaryHook, Edit, Error, Result, names};

/// A model API's request format, and the adapter for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// `openai-chat`: OpenAI Chat Completions, and the servers that follow it.
    OpenAiChat,
    /// `openai-responses`: OpenAI Responses.
    OpenAiResponses,
    /// `anthropic`: Anthropic Messages.
    Anthropic,
    /// `gemini`: Gemini's `generateContent`.
    Gemini,
    /// `ai-sdk`: the Vercel AI SDK's `ModelMessage`s, or the prompt that its middleware sees.
    AiSdk,
    /// `bedrock-converse`: Amazon Bedrock's Converse API, and the messages of Strands Agents.
    BedrockConverse,
    /// `gemini-interactions`: Gemini's Interactions API.
    GeminiInteractions,
}

impl Format {
    /// Every format.
    pub const ALL: &'static [Self] = &[
        Self::OpenAiChat,
        Self::OpenAiResponses,
        Self::Anthropic,
        Self::Gemini,
        Self::AiSdk,
        Self::BedrockConverse,
        Self::GeminiInteractions,
    ];

    /// The word used in flags and output.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::OpenAiChat => "openai-chat",
            Self::OpenAiResponses => "openai-responses",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
            Self::AiSdk => "ai-sdk",
            Self::BedrockConverse => "bedrock-converse",
            Self::GeminiInteractions => "gemini-interactions",
        }
    }

    pub(crate) fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::OpenAiChat => &openai_chat::OpenAiChat,
            Self::OpenAiResponses => &openai_responses::OpenAiResponses,
            Self::Anthropic => &anthropic::Anthropic,
            Self::Gemini => &gemini::Gemini,
            Self::AiSdk => &ai_sdk::AiSdk::MESSAGES,
            Self::BedrockConverse => &bedrock_converse::BedrockConverse::PLAIN,
            Self::GeminiInteractions => &gemini_interactions::GeminiInteractions::STEPS,
        }
    }
}

impl BoundaryHook for Format {
    fn name(&self) -> &str {
        self.as_str()
    }

    fn boundary(&self, transcript: &Value) -> Result<Boundary> {
        self.boundary_in(transcript.into())
    }

    fn place(&self, transcript: &Value, at: Boundary, blocks: &[Block]) -> Result<Vec<Edit>> {
        self.place_in(transcript.into(), at, blocks)
    }

    fn boundary_in(&self, transcript: Json<'_>) -> Result<Boundary> {
        Transcript::new(self.dialect(), transcript)?.boundary()
    }

    fn place_in(&self, transcript: Json<'_>, _: Boundary, blocks: &[Block]) -> Result<Vec<Edit>> {
        Transcript::new(self.dialect(), transcript)?.place(blocks)
    }

    fn has_new_prompt(&self, transcript: Json<'_>) -> bool {
        Transcript::new(self.dialect(), transcript).is_ok_and(|it| it.has_new_prompt())
    }

    fn new_tool_output<'a>(&self, transcript: Json<'a>) -> Result<Outputs<'a>> {
        super::new_results(self.dialect(), transcript)
    }

    fn places_images(&self) -> bool {
        true
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known: Vec<_> = Self::ALL.iter().map(|format| format.as_str()).collect();
        names::position("format", name, &known).map(|index| Self::ALL[index])
    }
}
