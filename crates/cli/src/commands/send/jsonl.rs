//! A file of messages, one JSON object a line, checked whole before any is sent.

use std::fmt;

use drift_guard_core::words::{Bytes, parse_duration, quote, same_word, suggest};
use drift_guard_core::{
    Attachment, Dedup, Error as CoreError, InReplyTo, Message, Refusal, Registry, Status,
    TakeOptions,
};
use drift_guard_host::naming::own_name;
use drift_guard_host::wording::text::count;
use serde::de::{Deserialize, DeserializeOwned, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::lines;
use crate::envelope::Envelope;
use crate::input::{MAX_BYTES, Source};
use crate::{Error, Result, output};

const FIELDS: &[&str] =
    &["text", "sender", "kind", "id", "key", "urgent", "ttl", "question", "answers", "attachments"];
/// A file with this many bad lines is the wrong file, and more errors would not help.
const MAX_BAD_LINES: usize = 20;

/// Each message with the number of its line. `defaults` fills in what a line omits.
///
/// All are held until the last is checked, so their size is bounded: by [`MAX_BYTES`] and the
/// `capacity` of the mailbox, which is asked for only if it matters.
pub fn read(
    source: Source<'_>,
    defaults: &Envelope,
    capacity: impl Fn() -> Result<usize>,
) -> Result<Vec<(usize, Message)>> {
    // Looked up once. If there is none, only a line without a sender is at fault.
    let sender = defaults.sender.clone().or_else(|| own_name().ok());
    let defaults = Envelope { sender, ..defaults.clone() };

    let (mut messages, mut bad, mut held, mut limit) = (Vec::new(), 0, 0, MAX_BYTES);
    lines::for_each(source, |number, whole| {
        // Files that were joined with `cat` have a byte order mark at each seam.
        let line = whole.trim_start_matches('\u{feff}').trim_end();
        if messages.is_empty() && bad == 0 && line.trim_start().starts_with('[') {
            return Err(Error::Usage(format!(
                "{source} is a JSON array (write one object a line, as `jq -c '.[]'` does)"
            )));
        }
        match (!line.is_empty()).then(|| parse(line, defaults.clone())) {
            None => held += whole.len(),
            Some(Ok(message)) => {
                held += whole.len().min(size_in_memory(&message));
                messages.push((number, message));
            }
            Some(Err(problem)) => {
                output::eprint("error", format_args!("{source}:{number}: {problem}"));
                bad += 1;
            }
        }
        if bad == MAX_BAD_LINES {
            return Err(Error::Usage(format!("gave up after {bad} bad lines; nothing was sent")));
        }
        if held > limit {
            limit = MAX_BYTES.saturating_add(capacity()?);
        }
        if held > limit {
            return Err(Error::Usage(format!(
                "{source} is over the limit of {}, which is more than the mailbox holds; nothing was \
                 sent (send it in parts)",
                Bytes(limit)
            )));
        }
        Ok(())
    })?;
    match bad {
        0 => Ok(messages),
        _ => Err(Error::Usage(format!("{}; nothing was sent", count(bad, "bad line")))),
    }
}

fn size_in_memory(message: &Message) -> usize {
    let files: usize = message.attachments().iter().map(Attachment::size).sum();
    size_of::<Message>() + message.size() + files
}

/// Fails if the mailbox could never admit one of the messages. One like it in memory is asked, so
/// that the rule is the one that a real send meets.
pub fn check_sizes(source: Source<'_>, lines: &[(usize, Message)], real: &Status) -> Result {
    let registry = Registry::new(real.policy.clone().with_dedup(Dedup::Off))?;
    let rehearsal = registry.get(&real.agent)?;
    if let Some(limit) = real.reader_limit {
        rehearsal.is_idle(&TakeOptions::new().lasting_budget(limit))?;
    }
    let (mut too_large, mut could_be_attached) = (0, false);
    for (number, message) in lines {
        match rehearsal.try_send(message.clone()) {
            Err(CoreError::Refused(refusal @ Refusal::TooLarge { .. })) => {
                output::eprint("refused", format_args!("{source}:{number}: {refusal}"));
                too_large += 1;
                could_be_attached |= refusal.could_be_attached();
            }
            Err(error @ CoreError::Invalid { .. }) => {
                return Err(Error::Usage(format!("{source}:{number}: {error}; nothing was sent")));
            }
            _ => {}
        }
    }
    if could_be_attached {
        output::note("send a long text with --attach FILE, or in a line's \"attachments\"");
    }
    match too_large {
        0 => Ok(()),
        _ => {
            Err(Error::Refused(format!("{} too large; nothing was sent", count(too_large, "line"))))
        }
    }
}

fn parse(line: &str, mut envelope: Envelope) -> Result<Message, String> {
    let Members(members) = serde_json::from_str(line).map_err(|error| {
        let cause = without_place(&error);
        format!("{cause} at column {} (write one JSON object a line)", error.column().max(1))
    })?;
    let (mut body, mut seen) = (Body::default(), Vec::new());
    for (name, value) in members {
        let field = known_field(&name)?;
        if seen.contains(&field) {
            return Err(format!("{field} is given twice"));
        }
        seen.push(field);
        if value.get() != "null" {
            set(field, value, &mut body, &mut envelope)
                .map_err(|problem| format!("invalid {field}: {problem}"))?;
        }
    }
    let Body { text, is_question, answers, attachments } = body;
    let text = text.or((!attachments.is_empty()).then(String::new)).ok_or("it has no text")?;
    let message = envelope.around(text, attachments).map_err(|error| error.to_string())?;
    let message =
        answers.into_iter().fold(message.with_question(is_question), Message::in_reply_to);
    message.validate().map(|()| message).map_err(|error| error.to_string())
}

/// What no flag can fill in.
#[derive(Default)]
struct Body {
    text: Option<String>,
    is_question: bool,
    answers: Option<InReplyTo>,
    attachments: Vec<Attachment>,
}

fn known_field(name: &str) -> Result<&'static str, String> {
    // The flag's name for it.
    let name = if same_word(name, "from") { "sender" } else { name };
    let found = FIELDS.iter().copied().find(|field| same_word(field, name));
    found.ok_or_else(|| format!("field {} is unknown; {}", quote(name), suggest(name, FIELDS)))
}

fn set(
    field: &str,
    value: &RawValue,
    body: &mut Body,
    envelope: &mut Envelope,
) -> Result<(), String> {
    match field {
        "text" => body.text = Some(typed(value, "a string of Unicode")?),
        "sender" => envelope.sender = Some(label(value)?),
        "kind" => {
            envelope.kind = label(value)?.parse().map_err(|error| match error {
                CoreError::Invalid { problem, .. } => problem,
                other => other.to_string(),
            })?;
        }
        "id" => envelope.id = Some(label(value)?),
        "key" => envelope.key = Some(label(value)?),
        "urgent" => envelope.urgent = typed(value, "true or false")?,
        "question" => body.is_question = typed(value, "true or false")?,
        "answers" => body.answers = Some(nested(value)?),
        "attachments" => body.attachments = nested(value)?,
        _ => envelope.ttl = Some(parse_duration(&label(value)?)?),
    }
    Ok(())
}

fn typed<T: DeserializeOwned>(value: &RawValue, expected: &str) -> Result<T, String> {
    serde_json::from_str(value.get()).map_err(|_| format!("it must be {expected}"))
}

fn nested<T: DeserializeOwned>(value: &RawValue) -> Result<T, String> {
    serde_json::from_str(value.get()).map_err(|error| without_place(&error))
}

/// The parser sees one line or one value, so its line number would mislead.
fn without_place(error: &serde_json::Error) -> String {
    let cause = error.to_string();
    cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause).to_owned()
}

/// A string, or a number as it was written: two long ids must not round to the same one.
fn label(value: &RawValue) -> Result<String, String> {
    if value.get().starts_with(|c: char| c == '-' || c.is_ascii_digit()) {
        return Ok(value.get().into());
    }
    typed(value, "a string or a number")
}

/// An object's members, repeats included, which a map would silently drop.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
