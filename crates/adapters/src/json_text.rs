//! Editing JSON as text, so that all that is not edited stays exact: spacing, escapes, key order,
//! and numbers such as `1e3` or `12345678901234567890123`, which a [`Value`] would rewrite.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::Value;

use crate::json::{self, readable};
#[doc(hidden)]
pub use crate::json::{Document, Json, Text};
use crate::{Edit, Error, Result};

/// Reads JSON as programs really write it: a byte order mark is skipped, and half of a surrogate
/// pair, which JavaScript and Python leave when they cut a string, reads as U+FFFD.
pub fn parse(text: &str) -> Result<Value> {
    serde_json::from_str(&readable(text)).map_err(Error::Json)
}

/// Makes `edits` in the text that their transcript was [parsed](parse) from.
pub fn splice(text: &str, edits: &[Edit]) -> Result<String> {
    if let Some(first) = edits.first()
        && serde_json::from_str::<IgnoredAny>(text.strip_prefix('\u{feff}').unwrap_or(text))
            .is_err()
    {
        return Err(first.misfit());
    }
    let mut text = Cow::Borrowed(text);
    json::splice(&mut text, edits).map(|()| text.into_owned())
}
