//! Taking mail that no model has read out of a transcript that its caller kept.
//!
//! What was added is looked for by its content, from the end, since a retry may have shortened the
//! transcript and so moved it.

use serde_json::Value;

use super::bare_words::{Seen, line_starts, walk};
use crate::json::{Document, Json, List};
use crate::wire::{each_text, is_label_part};
use crate::{Edit, Result, edit};

/// The user's bare words, which may be as short as "yes", and so stand in many other places.
#[derive(Clone, Copy)]
pub(super) struct BareWords<'a> {
    pub text: &'a str,
    /// Whether the copy that was placed is still in the transcript.
    pub are_there: bool,
}

impl BareWords<'_> {
    fn are_added_by(&self, edit: &Edit) -> bool {
        match edit {
            Edit::Append { text, .. } => text.trim_start() == self.text,
            Edit::Insert { value, .. } | Edit::Set { value, .. } => {
                let mut has_them = false;
                each_text(value.into(), &mut |text| has_them |= text.trim_start() == self.text);
                has_them
            }
            Edit::Remove { .. } => false,
        }
    }

    /// Takes them off the last of the user's texts that has them.
    fn undo_append(&self, transcript: Json<'_>) -> Option<Edit> {
        let mut undo = None;
        walk(transcript, "", &mut |seen| {
            if let Seen::Users { pointer, text } = seen
                && let Some(start) = line_starts(text, self.text).filter(|at| *at > 0).last()
            {
                let value = [&text[..start - 1], &text[start + self.text.len()..]].concat().into();
                undo = Some(Edit::Set { pointer: pointer.to_owned(), value });
            }
        });
        undo
    }
}

/// Undoes what it can find of `placed`, and returns the edits that did so.
pub(super) fn take_out(
    placed: &[Edit],
    words: Option<BareWords<'_>>,
    transcript: &mut dyn Document,
) -> Result<Vec<Edit>> {
    let mut edits = Vec::new();
    let label_at = |index: usize| match placed.get(index)? {
        Edit::Insert { value, .. } => Some(value).filter(|part| is_label_part((*part).into())),
        _ => None,
    };
    for (index, added) in placed.iter().enumerate().rev() {
        let label_before = index.checked_sub(1).and_then(label_at);
        let undo = |value: Json<'_>, at: &str| match (added, label_before) {
            (Edit::Insert { value: image, .. }, Some(label)) => undo_image(label, image, value, at),
            (Edit::Set { pointer, value: list }, _) if is_wrapped(pointer, &placed[index..]) => {
                (at == pointer && value.equals(list))
                    .then(|| Edit::Set { pointer: pointer.clone(), value: list[0].clone() })
            }
            (Edit::Set { value: list, .. }, _) if label_at(index + 1).is_some() => {
                undo_list(list, value, at)
            }
            _ => undo_in(added, value, at),
        };
        let undo = match (words.filter(|words| words.are_added_by(added)), added) {
            (Some(BareWords { are_there: false, .. }), _) => None,
            (Some(words), Edit::Append { .. }) => words.undo_append(transcript.json()),
            _ => find_last(transcript.json(), "", &undo),
        };
        if let Some(undo) = undo {
            transcript.apply(std::slice::from_ref(&undo))?;
            edits.push(undo);
        }
    }
    Ok(edits)
}

/// Whether a request's one item, at `list`, became a list to make room for the `later` edits.
fn is_wrapped(list: &str, later: &[Edit]) -> bool {
    let adds_to_it = |edit: &Edit| matches!(edit, Edit::Insert { pointer, .. } if pointer == list);
    matches!(list, "/contents" | "/input") && later.iter().any(adds_to_it)
}

/// Only after its label: the same image may be elsewhere too.
fn undo_image(label: &Value, image: &Value, value: Json<'_>, pointer: &str) -> Option<Edit> {
    let mut pairs = value.elements().zip(value.elements().skip(1));
    let index = pairs.position(|(first, second)| first.equals(label) && second.equals(image))? + 1;
    Some(Edit::Remove { pointer: format!("{pointer}/{index}") })
}

/// A string that became a `list` to make room for images: of one part, or of one message of one.
fn undo_list(list: &Value, value: Json<'_>, pointer: &str) -> Option<Edit> {
    let text = ["/0/text", "/0/content/0/text", "/0/parts/0/text"]
        .iter()
        .find_map(|it| list.pointer(it))?;
    value.equals(list).then(|| Edit::Set { pointer: pointer.to_owned(), value: text.clone() })
}

/// The edit that takes what was `added` out of `value`, if it is there.
fn undo_in(added: &Edit, value: Json<'_>, pointer: &str) -> Option<Edit> {
    let set = |value| Edit::Set { pointer: pointer.to_owned(), value };
    match added {
        // A key that was added for the mail alone.
        Edit::Set { value: text @ Value::String(_), .. } if value.equals(text) => {
            Some(Edit::Remove { pointer: pointer.to_owned() })
        }
        Edit::Append { text, .. } | Edit::Set { value: Value::String(text), .. } => {
            let string = value.as_str()?;
            let start = string.rfind(text.as_str())?;
            let mut string = string.into_owned();
            string.replace_range(start..start + text.len(), "");
            Some(set(string.into()))
        }
        Edit::Insert { value: element, .. } => {
            let (index, _) = List::of(value).iter().rfind(|(_, it)| it.equals(element))?;
            Some(Edit::Remove { pointer: format!("{pointer}/{index}") })
        }
        // The parts of a content that was null.
        Edit::Set { value: parts @ Value::Array(_), .. } => {
            value.equals(parts).then(|| set(Value::Null))
        }
        _ => None,
    }
}

fn find_last(
    value: Json<'_>,
    pointer: &str,
    test: &dyn Fn(Json<'_>, &str) -> Option<Edit>,
) -> Option<Edit> {
    let below =
        |key: &str, child| find_last(child, &format!("{pointer}/{}", edit::escape(key)), test);
    // A message of our own is found before a part that reads the same in an earlier message.
    test(value, pointer)
        .or_else(|| List::of(value).iter().rev().find_map(|(at, it)| below(&at.to_string(), it)))
        .or_else(|| value.members().rev().find_map(|(key, it)| below(&key, it)))
}
