//! One line of a trace.

use std::time::Duration;

use drift_guard_core::Message;
use drift_guard_core::words::{Scalar, quote, same_word};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::notes::Notes;
use super::time;

const MESSAGE_FIELDS: &[&str] =
    &["sender", "text", "kind", "id", "key", "urgent", "ttl", "question", "answers"];
/// What `log --json` says of a message's past, which is no news to its user.
const LOG_FIELDS: &[&str] = &["reason", "finished_at", "hops", "edited"];
/// Each field, and what else it may be called.
const OTHER_NAMES: &[(&str, &[&str])] =
    &[("at", &["time", "timestamp", "ts"]), ("sender", &["from"])];
/// Stands for a text until the length of the others is known.
const NO_TEXT: &str = "?";

/// A recorded moment of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    Start,
    /// A request goes out after a batch of tools.
    Step,
    End,
}

pub(super) struct Line {
    pub at: Duration,
    pub agent: Option<String>,
    pub content: Content,
}

pub(super) enum Content {
    Mark(Mark),
    Mail { message: Message, logged: Option<Logged> },
}

/// What only a line of `log --json` has.
pub(super) struct Logged {
    pub seq: String,
    pub read_at: Option<Duration>,
    pub lacks_text: bool,
}

type Fields = Map<String, Value>;

/// `None` for a line of a log that cannot be replayed.
pub(super) fn read(line: &str, notes: &mut Notes) -> Result<Option<Line>, String> {
    let mut fields: Fields = serde_json::from_str(line).map_err(|error| {
        let column = error.column().max(1);
        format!("this is not one JSON object (it goes wrong at column {column}; write one a line)")
    })?;
    for (name, others) in OTHER_NAMES {
        if !fields.contains_key(*name)
            && let Some(value) = others.iter().find_map(|other| fields.remove(*other))
        {
            fields.insert((*name).into(), value);
        }
    }
    let is_logged = fields.contains_key("seq") && fields.contains_key("fate");
    // A table that was exported has a null for each empty cell.
    fields.retain(|_, value| !value.is_null());
    if is_logged
        && (!fields.contains_key("at") || fields.get("fate").is_some_and(|it| it == "cancelled"))
    {
        notes.left_out += 1;
        return Ok(None);
    }

    let at =
        take(&mut fields, "at")?.ok_or_else(|| missing("`at`, the time of arrival", &fields))?;
    let at = time::parse(&at)?;
    notes.note_offset(at.has_offset);
    let agent = take(&mut fields, "agent")?;
    let is_mail = fields.contains_key("sender") || fields.contains_key("text");
    let content = match fields.contains_key("run") && !is_mail {
        true => Content::Mark(mark(&mut fields)?),
        false => {
            let logged = is_logged.then(|| logged(&mut fields, notes)).transpose()?;
            Content::Mail { message: message(&mut fields)?, logged }
        }
    };
    fields.keys().for_each(|name| notes.note_unknown(name));
    Ok(Some(Line { at: at.elapsed, agent, content }))
}

fn take(fields: &mut Fields, name: &str) -> Result<Option<String>, String> {
    let text = fields.remove(name).map(Scalar::deserialize).transpose();
    Ok(text.map_err(|error| format!("{name}: {error}"))?.map(|Scalar(text)| text))
}

fn missing(what: &str, fields: &Fields) -> String {
    let names: Vec<String> = fields.keys().take(8).map(|name| quote(name)).collect();
    match names.is_empty() {
        true => format!("missing field {what}"),
        false => format!("missing field {what} (the line has {})", names.join(", ")),
    }
}

fn mark(fields: &mut Fields) -> Result<Mark, String> {
    let word = take(fields, "run")?.unwrap_or_default();
    let marks = [("start", Mark::Start), ("step", Mark::Step), ("end", Mark::End)];
    let found = marks.into_iter().find(|(name, _)| same_word(name, &word));
    found
        .map(|(_, mark)| mark)
        .ok_or_else(|| format!("run is {}; expected \"start\", \"step\" or \"end\"", quote(&word)))
}

fn logged(fields: &mut Fields, notes: &mut Notes) -> Result<Logged, String> {
    fields.retain(|name, _| name != "fate" && !LOG_FIELDS.contains(&name.as_str()));
    // A log lists attachments without their content.
    notes.with_attachments += usize::from(fields.remove("attachments").is_some());
    let text = fields.get("text").and_then(Value::as_str);
    let lacks_text = text.is_none_or(|text| text.trim().is_empty());
    if lacks_text {
        fields.insert("text".into(), NO_TEXT.into());
    }
    let read_at = take(fields, "read_at")?.map(|text| time::parse(&text)).transpose();
    let read_at = read_at.map_err(|problem| format!("read_{problem}"))?.map(|it| it.elapsed);
    Ok(Logged { seq: take(fields, "seq")?.unwrap_or_default(), read_at, lacks_text })
}

fn message(fields: &mut Fields) -> Result<Message, String> {
    if let Some(name) = ["sender", "text"].iter().find(|name| !fields.contains_key(**name)) {
        return Err(missing(&format!("`{name}`"), fields));
    }
    let mut own: Fields = MESSAGE_FIELDS.iter().filter_map(|it| fields.remove_entry(*it)).collect();
    // A sender is often a user's number.
    if let Some(sender) = own.get_mut("sender").filter(|it| it.is_number()) {
        *sender = sender.to_string().into();
    }
    let message = Message::deserialize(Value::Object(own)).map_err(|error| error.to_string())?;
    message.validate().map_err(|error| error.to_string())?;
    Ok(message)
}
