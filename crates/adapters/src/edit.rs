//! Changes to a transcript, as data.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Result};

/// One change to a transcript. A `pointer` is a JSON pointer, such as `/messages/3/content`; the
/// empty one is the whole transcript. Each edit of a list sees the ones before it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Edit {
    /// Adds to the end of a string.
    Append {
        /// The string.
        pointer: String,
        /// What to add.
        text: String,
    },
    /// Adds an element to an array.
    Insert {
        /// The array.
        pointer: String,
        /// Where the element will be: at most the array's length.
        index: usize,
        /// The element.
        value: Value,
    },
    /// Takes an element out of an array, or a key out of an object.
    Remove {
        /// The element, or the key.
        pointer: String,
    },
    /// Replaces a value, or adds a key to the end of an object.
    Set {
        /// The value, or the new key.
        pointer: String,
        /// What it becomes.
        value: Value,
    },
}

enum Undo<'a> {
    Truncate(&'a str, usize),
    RemoveElement(&'a str, usize),
    InsertElement(&'a str, usize, Value),
    RemoveKey(&'a str, String),
    InsertKey(&'a str, usize, String, Value),
    Restore(&'a str, Value),
}

/// Makes all of the edits, or none.
pub(crate) fn apply(edits: &[Edit], transcript: &mut Value) -> Result<()> {
    let mut done = Vec::with_capacity(edits.len());
    for edit in edits {
        match edit.apply(transcript) {
            Some(undo) => done.push(undo),
            None => {
                done.into_iter().rev().for_each(|undo| _ = undo.apply(transcript));
                return Err(edit.misfit());
            }
        }
    }
    Ok(())
}

/// The pointer to a key's object, and the key.
pub(crate) fn split_key(pointer: &str) -> Option<(&str, String)> {
    pointer.rsplit_once('/').map(|(parent, key)| (parent, unescape(key)))
}

pub(crate) fn escape(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

pub(crate) fn unescape(token: &str) -> String {
    token.replace("~1", "/").replace("~0", "~")
}

impl Edit {
    fn apply(&self, root: &mut Value) -> Option<Undo<'_>> {
        match self {
            Self::Append { pointer, text } => {
                let Value::String(string) = root.pointer_mut(pointer)? else { return None };
                string.push_str(text);
                Some(Undo::Truncate(pointer, string.len() - text.len()))
            }
            Self::Insert { pointer, index, value } => {
                let array = root.pointer_mut(pointer)?.as_array_mut()?;
                (*index <= array.len()).then(|| array.insert(*index, value.clone()))?;
                Some(Undo::RemoveElement(pointer, *index))
            }
            Self::Remove { pointer } => {
                let (parent, key) = split_key(pointer)?;
                match root.pointer_mut(parent)? {
                    Value::Array(array) => {
                        let index = key.parse().ok().filter(|index| *index < array.len())?;
                        Some(Undo::InsertElement(parent, index, array.remove(index)))
                    }
                    Value::Object(members) => {
                        let index = members.keys().position(|it| *it == key)?;
                        let old = members.shift_remove(&key)?;
                        Some(Undo::InsertKey(parent, index, key, old))
                    }
                    _ => None,
                }
            }
            Self::Set { pointer, value } => {
                if let Some(old) = root.pointer_mut(pointer) {
                    return Some(Undo::Restore(pointer, std::mem::replace(old, value.clone())));
                }
                let (parent, key) = split_key(pointer)?;
                root.pointer_mut(parent)?.as_object_mut()?.insert(key.clone(), value.clone());
                Some(Undo::RemoveKey(parent, key))
            }
        }
    }

    /// The error for an edit whose target is not there.
    pub(crate) fn misfit(&self) -> Error {
        match self {
            Self::Append { pointer, .. } => Error::malformed(pointer, "expected a string"),
            Self::Insert { pointer, index, .. } => {
                Error::malformed(pointer, format!("expected an array of {index} or more"))
            }
            Self::Remove { pointer } => Error::malformed(pointer, "expected an element or a key"),
            Self::Set { pointer, .. } => Error::malformed(pointer, "expected an object's key"),
        }
    }
}

impl Undo<'_> {
    fn apply(self, root: &mut Value) -> Option<()> {
        match self {
            Self::Truncate(pointer, length) => {
                let Value::String(string) = root.pointer_mut(pointer)? else { return None };
                string.truncate(length);
            }
            Self::RemoveElement(pointer, index) => {
                root.pointer_mut(pointer)?.as_array_mut()?.remove(index);
            }
            Self::InsertElement(pointer, index, old) => {
                root.pointer_mut(pointer)?.as_array_mut()?.insert(index, old);
            }
            Self::RemoveKey(pointer, key) => {
                root.pointer_mut(pointer)?.as_object_mut()?.shift_remove(&key);
            }
            Self::InsertKey(pointer, index, key, old) => {
                root.pointer_mut(pointer)?.as_object_mut()?.shift_insert(index, key, old);
            }
            Self::Restore(pointer, old) => *root.pointer_mut(pointer)? = old,
        }
        Some(())
    }
}
