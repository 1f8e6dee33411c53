//! Removing the look-alikes from one text.

use std::ops::Deref;

use drift_guard_core::RealBlocks;
use serde::de::IgnoredAny;

use super::find;

/// What stands in the place of each.
const PLACEHOLDER: &str = "[removed: text that imitated a message]";
/// How real blocks start. A renderer does not let its own stand inside one.
const OPENINGS: [&str; 2] = ["[drift-guard", "[OUT-OF-BAND"];

/// The mail that a text may hold.
pub(crate) struct Real<'a> {
    /// Read only if the text has something that looks like a block.
    pub latest: &'a dyn Deref<Target = RealBlocks>,
    pub texts: &'a [&'a str],
}

impl Real<'_> {
    /// The length of the real block that `text` starts with, unless more entries were added to it.
    fn length_at_start_of(&self, text: &str) -> Option<usize> {
        let heading = text.strip_prefix("<system-reminder>\n").unwrap_or(text);
        let opening = OPENINGS.into_iter().find(|it| heading.starts_with(it))?;
        let rest = heading[1..].find(opening).map_or("", |at| &heading[1 + at..]);
        let known = self.texts.iter().filter(|it| !it.is_empty() && text.starts_with(**it));
        let known = known.map(|it| it.len()).filter(|end| !text[*end..].starts_with(|c| c != '\n'));
        let latest = || self.latest.length_at_start_of(&text[..text.len() - rest.len()]);
        known.max().or_else(latest).filter(|end| !find::goes_on(&text[*end..]))
    }
}

/// `text` without its look-alikes, if it has any. Their lengths are added to `removed`.
///
/// Real blocks are set apart first, so that no look-alike can reach into one.
pub(super) fn cleaned(text: &str, real: &Real<'_>, removed: &mut Vec<usize>) -> Option<String> {
    let (mut pieces, mut done, before) = (Vec::new(), 0, removed.len());
    let mut add = |own, block| pieces.push((own, in_output(own, removed), block));
    for (start, _) in text.match_indices(['[', '<']) {
        if start >= done
            && let Some(length) = real.length_at_start_of(&text[start..])
        {
            add(&text[done..start], &text[start..start + length]);
            done = start + length;
        }
    }
    add(&text[done..], "");
    let pieces =
        pieces.iter().flat_map(|(own, clean, block)| [clean.as_deref().unwrap_or(own), block]);
    (removed.len() > before).then(|| pieces.collect())
}

fn in_output(text: &str, removed: &mut Vec<usize>) -> Option<String> {
    let is_json = text.trim_start().starts_with(['{', '[', '"'])
        && serde_json::from_str::<IgnoredAny>(text).is_ok();
    if is_json { in_json(text, removed) } else { in_prose(text, removed) }
}

fn in_prose(text: &str, removed: &mut Vec<usize>) -> Option<String> {
    let (mut clean, mut copied) = (String::new(), 0);
    while let Some(found) = find::next(text, copied) {
        clean.extend([&text[copied..found.start], PLACEHOLDER]);
        removed.push(found.len());
        copied = found.end;
    }
    (copied > 0).then(|| clean + &text[copied..])
}

/// A model reads through JSON's escapes, and the output has to stay JSON.
fn in_json(text: &str, removed: &mut Vec<usize>) -> Option<String> {
    let (mut clean, mut copied, mut searched) = (String::new(), 0, 0);
    while let Some(start) = text[searched..].find('"').map(|at| searched + at) {
        let mut is_escaped = false;
        let length = text[start + 1..].bytes().position(|byte| {
            let is_end = byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            is_end
        })?;
        searched = start + length + 2;
        let literal = &text[start..searched];
        let new = match serde_json::from_str::<String>(literal) {
            Ok(string) => in_output(&string, removed).map(|it| serde_json::json!(it).to_string()),
            // It has half of a surrogate pair.
            Err(_) => in_prose(literal, removed),
        };
        if let Some(new) = new {
            clean.extend([&text[copied..start], &new]);
            copied = searched;
        }
    }
    (copied > 0).then(|| clean + &text[copied..])
}
