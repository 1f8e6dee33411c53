//! Editing JSON as text, so that all that is not edited stays exact: spacing, escapes, key order,
//! and numbers such as `1e3` or `12345678901234567890123`, which a [`Value`] would rewrite.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use serde_json::Value;
use serde_json::value::RawValue;

use crate::edit::{split_key, unescape};
use crate::{Edit, Error, Result};

/// Reads JSON as programs really write it: a byte order mark is skipped, and half of a surrogate
/// pair, which JavaScript and Python leave when they cut a string, reads as U+FFFD.
pub fn parse(text: &str) -> Result<Value> {
    serde_json::from_str(&readable(text)).map_err(Error::Json)
}

/// Makes `edits` in the text that their transcript was [parsed](parse) from.
pub fn splice(text: &str, edits: &[Edit]) -> Result<String> {
    let mut text = text.to_owned();
    for edit in edits {
        let (range, new) = replacement(&readable(&text), edit).ok_or_else(|| edit.misfit())?;
        text.replace_range(range, &new);
    }
    Ok(text)
}

/// `text` without what serde_json refuses, and with every byte's offset unchanged.
fn readable(text: &str) -> Cow<'_, str> {
    let mut clean = Cow::Borrowed(text);
    if text.starts_with('\u{feff}') {
        clean.to_mut().replace_range(..3, "   ");
    }
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut next = 0;
    for (at, _) in text.match_indices('\\') {
        if at < next {
            continue;
        }
        next = at + 2;
        match (unit(at), unit(at + 6)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => next = at + 12,
            (Some(0xd800..0xe000), _) => clean.to_mut().replace_range(at..at + 6, "\\ufffd"),
            _ => {}
        }
    }
    clean
}

/// The bytes of `text` to replace, and with what.
fn replacement(text: &str, edit: &Edit) -> Option<(Range<usize>, String)> {
    let span = |part: &str| {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        start..start + part.len()
    };
    let at = |offset: usize, new: String| Some((offset..offset, new));
    match edit {
        Edit::Append { pointer, text: more } => {
            let string = find(text, pointer).filter(|raw| raw.starts_with('"'))?;
            let quoted = Value::from(more.as_str()).to_string();
            at(span(string).end - 1, quoted[1..quoted.len() - 1].to_owned())
        }
        Edit::Insert { pointer, index, value } => {
            let array = find(text, pointer)?;
            let elements = elements(array)?;
            match index.checked_sub(1) {
                Some(before) => at(span(elements.get(before)?.get()).end, format!(",{value}")),
                None if elements.is_empty() => at(span(array).start + 1, value.to_string()),
                None => at(span(array).start + 1, format!("{value},")),
            }
        }
        Edit::Remove { pointer } => {
            let (own, parent) = (span(find(text, pointer)?), find(text, split_key(pointer)?.0)?);
            let siblings =
                elements(parent).or_else(|| Some(members(parent)?.into_values().collect()))?;
            let ends = siblings.iter().map(|sibling| span(sibling.get()).end);
            // With its key, and with the comma before it or else the one after.
            let range = match ends.filter(|end| *end < own.end).max() {
                Some(before) => before..own.end,
                None => {
                    let after = text[own.end..].trim_start().strip_prefix(',');
                    span(parent).start + 1..after.map_or(own.end, |rest| span(rest).start)
                }
            };
            Some((range, String::new()))
        }
        Edit::Set { pointer, value } => {
            if let Some(old) = find(text, pointer) {
                return Some((span(old), value.to_string()));
            }
            let (parent, key) = split_key(pointer)?;
            let object = find(text, parent).filter(|raw| raw.starts_with('{'))?;
            let open = object.strip_suffix('}')?.trim_end();
            let comma = if open == "{" { "" } else { "," };
            at(span(open).end, format!("{comma}{}:{value}", Value::from(key)))
        }
    }
}

/// The part of `text` that is the value at `pointer`. Of repeated keys the last counts, as it does
/// in a [`Value`].
fn find<'a>(text: &'a str, pointer: &str) -> Option<&'a str> {
    pointer.split('/').skip(1).try_fold(text.trim(), |parent, token| {
        let child = if parent.starts_with('[') {
            *elements(parent)?.get(token.parse::<usize>().ok()?)?
        } else {
            *members(parent)?.get(&unescape(token))?
        };
        Some(child.get())
    })
}

fn members(object: &str) -> Option<HashMap<String, &RawValue>> {
    serde_json::from_str(object).ok()
}

fn elements(array: &str) -> Option<Vec<&RawValue>> {
    serde_json::from_str(array).ok()
}
