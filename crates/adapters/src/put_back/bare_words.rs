//! The user's bare words, in a request that may hold them already.
//!
//! A block is known by its text wherever it stands. Words such as "yes" may also end any prompt, or
//! be one, so they are known only at the spot that their anchor names.

use super::anchor::Anchor;
use crate::json::Json;
use crate::wire::{each_text, is_result};

pub(super) struct BareWords<'a> {
    pub text: &'a str,
    /// `None` for new words, which can only be in the request's last message.
    pub anchor: Option<Anchor>,
}

/// Shows `visit` the texts of `item`, last part first, each with whether it may be the user's.
pub(super) fn each_text_backwards(item: Json<'_>, visit: &mut dyn FnMut(&str, bool)) {
    let parts = item.member("content").or(item.member("parts")).unwrap_or(item);
    if is_result(item) || !parts.is_array() {
        return each_text(item, &mut |text| visit(text, !is_result(item)));
    }
    for part in Vec::from_iter(parts.elements()).into_iter().rev() {
        each_text(part, &mut |text| visit(text, !is_result(part)));
    }
}

/// `text` up to `words`, if it ends with them in whole lines.
pub(super) fn before<'t>(words: &str, text: &'t str) -> Option<&'t str> {
    text.strip_suffix(words).filter(|rest| rest.is_empty() || rest.ends_with('\n'))
}
