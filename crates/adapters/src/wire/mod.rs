//! The request formats of the model APIs.
//!
//! A transcript is a whole request or its bare list of messages. What each site becomes:
//!
//! | format | `tool_result_appendix` | `pending_user` | `system_reminder` |
//! |---|---|---|---|
//! | OpenAI Chat | end of the last `tool` message | a `user` message | a `system` message |
//! | OpenAI Responses | end of the last call's `output` | a `user` item | a `developer` item |
//! | Anthropic | end of the last `tool_result` | a text block after the results | the same |
//! | Gemini | in the last `functionResponse` | a `user` turn | the same |
//!
//! With a prompt, every block joins the end of the prompt's own message.

mod anthropic;
mod detect;
mod dialect;
mod gemini;
mod openai_chat;
mod openai_responses;
mod texts;
mod transcript;

use std::fmt;
use std::str::FromStr;

use drift_guard_core::{Block, Mailbox, TakeOptions};
use serde_json::Value;

pub(crate) use dialect::{
    Call, Dialect, Item, Reading, Slot, append_text, array, content, text_part,
};
pub(crate) use texts::texts;
pub(crate) use transcript::Transcript;

use crate::{Boundary, BoundaryHook, Edit, Error, Outcome, Result, Staged, by_name, json_text};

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
}

impl Format {
    /// Every format.
    pub const ALL: &'static [Self] =
        &[Self::OpenAiChat, Self::OpenAiResponses, Self::Anthropic, Self::Gemini];

    /// The word used in flags and output.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::OpenAiChat => "openai-chat",
            Self::OpenAiResponses => "openai-responses",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
        }
    }

    /// Tells the format from the request, all of which it reads. A mix of formats is an error.
    ///
    /// A conversation with no tool call can fit several formats. It counts as
    /// [`OpenAiChat`](Self::OpenAiChat): mail is placed in it the same way under each.
    pub fn detect(transcript: &Value) -> Result<Self> {
        detect::detect(transcript)
    }

    pub(crate) fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::OpenAiChat => &openai_chat::OpenAiChat,
            Self::OpenAiResponses => &openai_responses::OpenAiResponses,
            Self::Anthropic => &anthropic::Anthropic,
            Self::Gemini => &gemini::Gemini,
        }
    }
}

impl BoundaryHook for Format {
    fn name(&self) -> &str {
        self.as_str()
    }

    fn boundary(&self, transcript: &Value) -> Result<Boundary> {
        Transcript::new(self.dialect(), transcript)?.boundary()
    }

    fn place(&self, transcript: &Value, _: Boundary, blocks: &[Block]) -> Result<Vec<Edit>> {
        Transcript::new(self.dialect(), transcript)?.place(blocks)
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
        let names: Vec<_> = Self::ALL.iter().map(|format| format.as_str()).collect();
        by_name::position("format", name, &names).map(|index| Self::ALL[index])
    }
}

/// A request as text in, the same with mail out. Every other byte stays as it is.
///
/// With no `format`, it is [detected](Format::detect). Write the text, then commit. Here a store
/// that is down is an error, not an [`Outcome`].
///
/// ```
/// use drift_guard_adapters::wire::inject;
/// use drift_guard_core::{Mailbox, Message, TakeOptions};
///
/// let mailbox = Mailbox::default();
/// mailbox.send(Message::new("pm", "be brief"))?;
///
/// let request = r#"{"seed": 1e3, "input": "hi"}"#;
/// let (text, staged) = inject(&mailbox, request, None, TakeOptions::new())?;
/// assert_eq!(
///     text,
///     r#"{"seed": 1e3, "input": "hi\n[drift-guard site=pending_user]\n- from pm: be brief"}"#,
/// );
/// staged.commit()?;
/// # Ok::<(), drift_guard_adapters::Error>(())
/// ```
pub fn inject(
    mailbox: &Mailbox,
    request: &str,
    format: Option<Format>,
    options: TakeOptions,
) -> Result<(String, Staged)> {
    let mut transcript = json_text::parse(request)?;
    let format = format.map_or_else(|| Format::detect(&transcript), Ok)?;
    let staged = format.stage(mailbox, &mut transcript, options)?;
    if let Outcome::StoreDown(error) = staged.outcome {
        return Err(Error::Mailbox(error.into()));
    }
    Ok((json_text::splice(request, staged.edits())?, staged))
}
