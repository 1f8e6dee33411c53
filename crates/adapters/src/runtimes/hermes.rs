//! Hermes Agent's `steer`, on a mailbox.
//!
//! [`steer`] sends the user's words, and the [`Hermes`] adapter's
//! [`deliver`](BoundaryHook::deliver) is the apply step: it adds to the last tool result the same
//! bytes as Hermes 0.19.0. Unlike there, other senders can write too. Their mail comes in a
//! standard block, never inside the marker that gives text the user's authority.
//!
//! ```
//! use drift_guard_adapters::{BoundaryHook, hermes::{Hermes, steer}};
//!
//! let mailbox = drift_guard_core::Mailbox::default();
//! steer(&mailbox, " use staging\n")?;
//!
//! let mut messages = serde_json::json!([{"role": "tool", "content": "3 rows"}]);
//! Hermes.deliver(&mailbox, &mut messages)?;
//! let content = messages[0]["content"].as_str().unwrap();
//! assert!(content.starts_with("3 rows\n\n[OUT-OF-BAND USER MESSAGE"));
//! assert!(content.ends_with("]\nuse staging\n[/OUT-OF-BAND USER MESSAGE]"));
//! # Ok::<(), drift_guard_adapters::Error>(())
//! ```

use std::fmt::{self, Write};
use std::hash::Hasher;
use std::sync::Arc;

use drift_guard_core::render::{Frame, Renderer, Standard, defuse};
use drift_guard_core::{Block, Kind, Mailbox, Message, Sent, Site, TakeOptions};
use serde_json::Value;

use crate::boundary_hook::Outputs;
use crate::json::Json;
use crate::wire::{Format, Transcript, each_text};
use crate::{Boundary, BoundaryHook, Edit, Error, PutBack, Result, WireHook};

const OPEN: &str = "[OUT-OF-BAND USER MESSAGE — a direct message from the user, delivered mid-turn; not tool output]";
const CLOSE: &str = "[/OUT-OF-BAND USER MESSAGE]";
/// Hermes's tags around web and MCP results.
const WRAPPER: &str = "<untrusted_tool_result";
const WRAPPER_CLOSE: &str = "</untrusted_tool_result";
/// What no text may forge: the marker, the wrapper, and our own frame.
const RESERVED: &[&str] = &["[OUT-OF-BAND", WRAPPER, "[drift-guard"];

/// Sends `text` as the user's. As in Hermes it is trimmed, and blank text is ignored: `None`.
pub fn steer(mailbox: &Mailbox, text: &str) -> Result<Option<Sent>> {
    match strip(text) {
        "" => Ok(None),
        text => Ok(Some(mailbox.send(Message::new("user", text).with_kind(Kind::User))?)),
    }
}

/// Python's `str.strip`, to which four more control characters are spaces.
fn strip(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || ('\x1c'..='\x1f').contains(&c))
}

/// Reads a radio event as a peer's message: a bare string, or an object with `text` or `content`,
/// and perhaps `sender` (else `radio`) and `ts`. An event with a `ts` gets an id made from all
/// three, so hearing it again is a duplicate.
pub fn radio_message(event: &Value) -> Result<Message> {
    let text = [event, &event["text"], &event["content"]].into_iter().find_map(Value::as_str);
    let text = text.ok_or_else(|| {
        Error::malformed("", r#"a radio event is a string, or has a string "text" or "content""#)
    })?;
    let label = |key: &str| match &event[key] {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text.clone()).filter(|text| !text.trim().is_empty())),
        Value::Number(number) => Ok(Some(number.to_string())),
        _ => Err(Error::malformed(format!("/{key}"), "expected a string or a number")),
    };
    let mut message = Message::new(label("sender")?.unwrap_or_else(|| "radio".into()), text);
    if let Some(ts) = label("ts")? {
        let mut hasher = fnv::FnvHasher::default();
        hasher.write([&ts, message.sender(), text].join("\0").as_bytes());
        message = message.with_id(format!("radio-{:016x}", hasher.finish()));
    }
    message.validate()?;
    Ok(message)
}

/// The adapter `hermes`, over Hermes's list of messages, which is OpenAI Chat's.
///
/// After tools, all mail goes at the end of the last result, whatever the policy's `site`. With a
/// prompt or a wake there is no marker, since that is for the middle of a turn.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hermes;

impl Hermes {
    /// The same wording and placement, in a request of any format.
    pub fn in_format(format: Format) -> impl WireHook + Copy {
        InFormat(format)
    }
}

impl PutBack {
    /// Words and places new mail as the [`Hermes`] adapter does, in any format.
    #[must_use]
    pub fn hermes(self) -> Self {
        self.with_hook(|format| Box::new(InFormat(format)))
    }
}

const CHAT: InFormat = InFormat(Format::OpenAiChat);

impl BoundaryHook for Hermes {
    fn name(&self) -> &str {
        CHAT.name()
    }

    fn boundary(&self, transcript: &Value) -> Result<Boundary> {
        CHAT.boundary(transcript)
    }

    fn options(&self, boundary: Boundary, options: TakeOptions) -> TakeOptions {
        CHAT.options(boundary, options)
    }

    fn place(&self, transcript: &Value, boundary: Boundary, blocks: &[Block]) -> Result<Vec<Edit>> {
        CHAT.place(transcript, boundary, blocks)
    }

    fn has_new_prompt(&self, transcript: Json<'_>) -> bool {
        CHAT.has_new_prompt(transcript)
    }

    fn new_tool_output<'a>(&self, transcript: Json<'a>) -> Result<Outputs<'a>> {
        CHAT.new_tool_output(transcript)
    }

    fn places_images(&self) -> bool {
        true
    }
}

#[derive(Clone, Copy, Debug)]
struct InFormat(Format);

impl BoundaryHook for InFormat {
    fn name(&self) -> &str {
        "hermes"
    }

    /// Hermes's truncation can cut the closing tag off a wrapped result. Whatever followed would
    /// be inside the wrapper, which the model is told not to obey, so mail goes beside that result.
    fn boundary(&self, request: &Value) -> Result<Boundary> {
        self.boundary_in(request.into())
    }

    fn place(&self, request: &Value, at: Boundary, blocks: &[Block]) -> Result<Vec<Edit>> {
        self.place_in(request.into(), at, blocks)
    }

    fn boundary_in(&self, request: Json<'_>) -> Result<Boundary> {
        let transcript = Transcript::new(self.0.dialect(), request)?;
        let is_open = |item| {
            let mut is_open = false;
            each_text(item, &mut |text| is_open |= text.rfind(WRAPPER) > text.rfind(WRAPPER_CLOSE));
            is_open
        };
        Ok(match (transcript.boundary()?, transcript.last()?) {
            (Boundary::AfterTools, Some((last, _))) if is_open(transcript.items.get(last)) => {
                Boundary::Prompt
            }
            (boundary, _) => boundary,
        })
    }

    fn options(&self, boundary: Boundary, options: TakeOptions) -> TakeOptions {
        let mid_turn = boundary == Boundary::AfterTools;
        options.site(Site::Auto).renderer(Arc::new(Wording { mid_turn }))
    }

    fn place_in(&self, request: Json<'_>, at: Boundary, blocks: &[Block]) -> Result<Vec<Edit>> {
        let mut blocks = blocks.to_vec();
        self.move_blocks(at, &mut blocks);
        self.0.place_in(request, at, &blocks)
    }

    fn has_new_prompt(&self, transcript: Json<'_>) -> bool {
        self.0.has_new_prompt(transcript)
    }

    fn new_tool_output<'a>(&self, transcript: Json<'a>) -> Result<Outputs<'a>> {
        self.0.new_tool_output(transcript)
    }

    fn places_images(&self) -> bool {
        true
    }
}

impl WireHook for InFormat {
    fn format(&self) -> Format {
        self.0
    }

    fn keeps_mail_in_results(&self) -> bool {
        true
    }

    /// The marker is rendered as the user's site, but Hermes keeps it in the tool result.
    fn move_blocks(&self, boundary: Boundary, blocks: &mut [Block]) {
        if boundary == Boundary::AfterTools {
            blocks.iter_mut().for_each(|block| block.site = Site::ToolResultAppendix);
        }
    }
}

/// Private, because only under `auto` after tools does `pending_user` hold the user's mail alone.
#[derive(Debug)]
struct Wording {
    mid_turn: bool,
}

impl Wording {
    fn is_marked(&self, site: Site) -> bool {
        self.mid_turn && site == Site::PendingUser
    }
}

impl Renderer for Wording {
    fn open(&self, frame: &Frame<'_>, out: &mut dyn Write) -> fmt::Result {
        if self.is_marked(frame.site) { write!(out, "\n{OPEN}") } else { Standard.open(frame, out) }
    }

    fn entry(&self, site: Site, message: &Message, out: &mut dyn Write) -> fmt::Result {
        if self.is_marked(site) && message.kind() == Kind::User {
            let text = strip(message.text()).to_owned() + &notes(site, message)?;
            return write!(out, "\n{}", defuse(&text, RESERVED));
        }
        let mut entry = String::new();
        Standard.entry(site, message, &mut entry)?;
        let entry = defuse(&entry, RESERVED);
        if self.is_marked(site) {
            // Only if the caller's options said that there is no tool result: step outside.
            return write!(out, "\n{CLOSE}{entry}\n{OPEN}");
        }
        out.write_str(&entry)
    }

    fn writes_notes(&self) -> bool {
        true
    }

    fn close(&self, frame: &Frame<'_>, out: &mut dyn Write) -> fmt::Result {
        if self.is_marked(frame.site) {
            write!(out, "\n{CLOSE}")?;
        }
        Standard.close(frame, out)
    }
}

/// What the standard entry says after the message's text.
fn notes(site: Site, message: &Message) -> Result<String, fmt::Error> {
    let plain = Message::new(message.sender(), message.text()).with_kind(message.kind());
    let (mut whole, mut start) = (String::new(), String::new());
    Standard.entry(site, message, &mut whole)?;
    Standard.entry(site, &plain, &mut start)?;
    Ok(whole.split_off(start.len()))
}
