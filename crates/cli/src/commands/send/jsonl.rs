//! A file of messages, one JSON object a line, checked whole before any is sent.

use std::fmt;

use drift_guard_core::words::{parse_duration, quote, same_word, suggest};
use drift_guard_core::{Dedup, Error as CoreError, Mailbox, Message, Policy, Refusal};
use drift_guard_host::naming::own_name;
use serde::de::{Deserialize, DeserializeOwned, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::envelope::Envelope;
use crate::input::Source;
use crate::text::count;
use crate::{Error, Result, output};

const FIELDS: &[&str] = &["text", "sender", "kind", "id", "key", "urgent", "ttl"];
/// A file with this many bad lines is the wrong file, and more errors would not help.
const MAX_BAD_LINES: usize = 20;

/// Each message with the number of its line. `defaults` fills in what a line omits.
pub fn read(source: Source<'_>, defaults: &Envelope) -> Result<Vec<(usize, Message)>> {
    let bytes = source.read()?;
    let text = source.decode(&bytes)?;
    if text.trim_start().starts_with('[') {
        return Err(Error::Usage(format!(
            "{source} is a JSON array (write one object a line, as `jq -c '.[]'` does)"
        )));
    }
    let line_end = if text.contains('\n') { '\n' } else { '\r' };
    // Looked up once. If there is none, only a line without a sender is at fault.
    let sender = defaults.sender.clone().or_else(|| own_name().ok());
    let defaults = Envelope { sender, ..defaults.clone() };

    let (mut messages, mut bad) = (Vec::new(), 0);
    for (number, line) in (1..).zip(text.split(line_end)) {
        // Files that were joined with `cat` have a byte order mark at each seam.
        let line = line.trim_start_matches('\u{feff}').trim_end();
        if line.is_empty() {
            continue;
        }
        match parse(line, defaults.clone()) {
            Ok(message) => messages.push((number, message)),
            Err(problem) => {
                output::eprint("error", format_args!("{source}:{number}: {problem}"));
                bad += 1;
            }
        }
        if bad == MAX_BAD_LINES {
            return Err(Error::Usage(format!("gave up after {bad} bad lines; nothing was sent")));
        }
    }
    match bad {
        0 => Ok(messages),
        _ => Err(Error::Usage(format!("{}; nothing was sent", count(bad, "bad line")))),
    }
}

/// Fails if `policy` could never admit one of the messages. A mailbox in memory is asked, so that
/// the rule is the one that a real send meets.
pub fn check_sizes(source: Source<'_>, lines: &[(usize, Message)], policy: Policy) -> Result {
    let rehearsal = Mailbox::new(policy.with_dedup(Dedup::Off))?;
    let mut too_large = 0;
    for (number, message) in lines {
        if let Err(CoreError::Refused(refusal @ Refusal::TooLarge { .. })) =
            rehearsal.try_send(message.clone())
        {
            output::eprint("refused", format_args!("{source}:{number}: {refusal}"));
            too_large += 1;
        }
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
        let cause = error.to_string();
        let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
        format!("{cause} at column {} (write one JSON object a line)", error.column().max(1))
    })?;
    let (mut text, mut seen) = (None, Vec::new());
    for (name, value) in members {
        let field = known_field(&name)?;
        if seen.contains(&field) {
            return Err(format!("{field} is given twice"));
        }
        seen.push(field);
        if value.get() != "null" {
            set(field, value, &mut text, &mut envelope)
                .map_err(|problem| format!("invalid {field}: {problem}"))?;
        }
    }
    envelope.around(text.ok_or("it has no text")?).map_err(|error| error.to_string())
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
    text: &mut Option<String>,
    envelope: &mut Envelope,
) -> Result<(), String> {
    match field {
        "text" => *text = Some(typed(value, "a string of Unicode")?),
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
        _ => envelope.ttl = Some(parse_duration(&label(value)?)?),
    }
    Ok(())
}

fn typed<T: DeserializeOwned>(value: &RawValue, expected: &str) -> Result<T, String> {
    serde_json::from_str(value.get()).map_err(|_| format!("it must be {expected}"))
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
