//! The Redis keys. A mailbox's name is the hash tag of its two, so a cluster keeps them on one node.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode, utf8_percent_encode};

/// Matches the first key of every mailbox.
pub(super) const PATTERN: &str = "drift-guard:{*}:records";

/// The store-wide keys. No mailbox has their tag, since a `%` in a name is escaped.
pub(super) const CATALOG: &str = "drift-guard:{%}:catalog";
pub(super) const FEED: &str = "drift-guard:{%}:feed";
pub(super) const TOKENS: &str = "drift-guard:{%}:tokens";

/// A brace would end the tag early, or leave it empty.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'{').add(b'}').add(b'%');

/// The hash of its records, and the sorted set of their keys.
pub(super) fn of(mailbox: &str) -> [String; 2] {
    let tag = utf8_percent_encode(mailbox, ESCAPED);
    ["records", "index"].map(|part| format!("drift-guard:{{{tag}}}:{part}"))
}

pub(super) fn mailbox(key: &[u8]) -> Option<String> {
    let tag = key.strip_prefix(b"drift-guard:{")?.strip_suffix(b"}:records")?;
    percent_decode(tag).decode_utf8().ok().map(String::from)
}
