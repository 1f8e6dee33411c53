//! A whole request or event.

use std::borrow::Cow;
use std::cell::OnceCell;

use serde_json::Value;

use super::check::{check, readable};
use super::scan::{Cursor, Shortcuts};
use super::splice::splice_knowing;
use super::view::Json;
use crate::{Edit, Error, Result, edit};

/// What can be read and edited: a [`Value`] or a [`Text`].
pub trait Document {
    /// Its top level.
    fn json(&self) -> Json<'_>;

    /// Makes the edits.
    fn apply(&mut self, edits: &[Edit]) -> Result<()>;
}

impl Document for Value {
    fn json(&self) -> Json<'_> {
        Json::Value(self)
    }

    fn apply(&mut self, edits: &[Edit]) -> Result<()> {
        edit::apply(edits, self)
    }
}

/// A text that is known to be JSON. Throw it away if an edit fails, since it keeps those before.
#[derive(Debug)]
pub struct Text<'a> {
    text: Cow<'a, str>,
    shortcuts: OnceCell<Shortcuts>,
}

impl<'a> Text<'a> {
    /// Accepts what [`parse`](crate::json_text::parse) does, and fails as it does.
    pub fn parse(text: impl Into<Cow<'a, str>>) -> Result<Self> {
        let text = text.into();
        // Nearly every text passes as it is, and is then neither searched nor copied.
        check(&text).or_else(|_| check(&readable(&text))).map_err(Error::Json)?;
        Ok(Self { text, shortcuts: OnceCell::new() })
    }

    /// Accepts only what serde_json does.
    pub(crate) fn parse_strictly(text: Cow<'a, str>) -> Option<Self> {
        check(&text).is_ok().then(|| Self { text, shortcuts: OnceCell::new() })
    }

    /// Of any depth, so not for a reader that visits all of it.
    #[cfg(feature = "hooks")]
    pub(crate) fn of_raw(raw: &'a serde_json::value::RawValue) -> Self {
        Self { text: raw.get().into(), shortcuts: OnceCell::new() }
    }

    /// The text, if an edit has changed it or it was given as its own.
    pub fn into_changed(self) -> Option<String> {
        if let Cow::Owned(text) = self.text { Some(text) } else { None }
    }

    pub(crate) fn into_string(self) -> String {
        self.text.into_owned()
    }
}

impl Document for Text<'_> {
    fn json(&self) -> Json<'_> {
        let shortcuts = self.shortcuts.get_or_init(|| Shortcuts::of(&self.text));
        Json::Text(Cursor::root(&self.text, shortcuts))
    }

    fn apply(&mut self, edits: &[Edit]) -> Result<()> {
        if edits.is_empty() {
            return Ok(());
        }
        splice_knowing(self.shortcuts.take(), &mut self.text, edits)
    }
}
