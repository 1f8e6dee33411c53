//! Finding a name among the known ones.

use drift_guard_core::words::{quote, same_word, suggest};

use crate::{Error, Result};

pub(crate) fn position(what: &'static str, name: &str, known: &[&str]) -> Result<usize> {
    let found = known.iter().position(|known| same_word(known, name));
    found.ok_or_else(|| Error::UnknownName { what, name: quote(name), hint: suggest(name, known) })
}
