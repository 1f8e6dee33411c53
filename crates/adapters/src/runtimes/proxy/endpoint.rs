//! What a path of a model's API is for.

use crate::wire::Format;

/// A path whose requests hold a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// The format of its requests.
    pub format: Format,
    /// Whether the model answers them. Otherwise they are only counted or compacted.
    pub is_answered: bool,
}

/// By how the path ends, since every provider has a prefix of its own.
const ENDINGS: &[(&str, Format, bool)] = &[
    ("/chat/completions", Format::OpenAiChat, true),
    ("/responses", Format::OpenAiResponses, true),
    ("/responses/compact", Format::OpenAiResponses, false),
    ("/responses/input_tokens", Format::OpenAiResponses, false),
    ("/messages", Format::Anthropic, true),
    ("/messages/count_tokens", Format::Anthropic, false),
    (":generateContent", Format::Gemini, true),
    (":streamGenerateContent", Format::Gemini, true),
    (":countTokens", Format::Gemini, false),
];

impl Endpoint {
    /// `path` is decoded, and has no query.
    pub fn at(path: &str) -> Option<Self> {
        let found = ENDINGS.iter().find(|(end, ..)| path.trim_end_matches('/').ends_with(end));
        found.map(|&(_, format, is_answered)| Self { format, is_answered })
    }
}
