//! Making edits in a text.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;

use super::scan::{Cursor, Shortcuts};
use super::view::Json;
use crate::edit::split_key;
use crate::{Edit, Result};

/// `text` has to be JSON. After an error it may have some of the edits.
pub(crate) fn splice(text: &mut Cow<'_, str>, edits: &[Edit]) -> Result<()> {
    splice_knowing(None, text, edits)
}

/// As [`splice`], given the text's shortcuts if they have been found already.
pub(super) fn splice_knowing(
    mut known: Option<Shortcuts>,
    text: &mut Cow<'_, str>,
    mut edits: &[Edit],
) -> Result<()> {
    while let Some(first) = edits.first() {
        let shortcuts = known.take().unwrap_or_else(|| Shortcuts::of(text));
        let root = Cursor::root(text, &shortcuts);
        // An edit moves nothing before it, so one reading serves all that go from back to front.
        let mut limit = usize::MAX;
        let replacements = edits.iter().map_while(|edit| {
            let (range, new) = replacement(root, edit).filter(|(range, _)| range.end < limit)?;
            limit = range.start;
            Some((range, new))
        });
        let replacements: Vec<_> = replacements.collect();
        if replacements.is_empty() {
            return Err(first.misfit());
        }
        edits = &edits[replacements.len()..];
        drop(shortcuts);

        let room = |(old, new): &(Range<usize>, String)| new.len().saturating_sub(old.len());
        let text = with_room(text, replacements.iter().map(room).sum());
        replacements.into_iter().for_each(|(range, new)| text.replace_range(range, &new));
    }
    Ok(())
}

/// A string that outgrows its room doubles it.
fn with_room<'a>(text: &'a mut Cow<'_, str>, more: usize) -> &'a mut String {
    if let Cow::Borrowed(borrowed) = *text {
        // With some to spare, for the edits that follow.
        *text = Cow::Owned(
            String::with_capacity(borrowed.len() + borrowed.len() / 16 + more) + borrowed,
        );
    }
    text.to_mut().reserve_exact(more);
    text.to_mut()
}

/// The bytes to replace, and with what.
fn replacement(root: Cursor<'_>, edit: &Edit) -> Option<(Range<usize>, String)> {
    let find = |pointer: &str| cursor(Json::Text(root).pointer(pointer)?);
    let find_of_kind = |pointer: &str, kind: u8| find(pointer).filter(|it| it.first_byte() == kind);
    let at = |offset: usize, new: String| Some((offset..offset, new));
    match edit {
        Edit::Append { pointer, text: more } => {
            let quoted = Value::from(more.as_str()).to_string();
            at(find_of_kind(pointer, b'"')?.span().end - 1, quoted[1..quoted.len() - 1].to_owned())
        }
        Edit::Insert { pointer, index, value } => {
            let array = find_of_kind(pointer, b'[')?;
            match index.checked_sub(1) {
                Some(before) => at(values(array).nth(before)?.span().end, format!(",{value}")),
                None if array.first_child().is_none() => at(array.at + 1, value.to_string()),
                None => at(array.at + 1, format!("{value},")),
            }
        }
        Edit::Remove { pointer } => {
            let (own, parent) = (find(pointer)?.span(), find(split_key(pointer)?.0)?);
            // With its key, and with the comma before it or else the one after.
            let range = match values(parent).take_while(|it| it.at < own.start).last() {
                Some(before) => before.span().end..own.end,
                None => {
                    let next = parent.token_from(own.end);
                    parent.at + 1..if next.first_byte() == b',' { next.at + 1 } else { own.end }
                }
            };
            Some((range, String::new()))
        }
        Edit::Set { pointer, value } => {
            if let Some(old) = find(pointer) {
                return Some((old.span(), value.to_string()));
            }
            let (parent, key) = split_key(pointer)?;
            let (object, key) = (find_of_kind(parent, b'{')?, Value::from(key));
            match values(object).last() {
                Some(last) => at(last.span().end, format!(",{key}:{value}")),
                None => at(object.at + 1, format!("{key}:{value}")),
            }
        }
    }
}

/// An array's elements, or every value that is written in an object.
fn values(parent: Cursor<'_>) -> impl Iterator<Item = Cursor<'_>> {
    let elements = Json::Text(parent).elements().filter_map(cursor);
    elements.chain(parent.pairs().map(|(_, value)| value))
}

fn cursor(json: Json<'_>) -> Option<Cursor<'_>> {
    if let Json::Text(cursor) = json { Some(cursor) } else { None }
}
