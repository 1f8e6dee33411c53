//! Keeping a sender's words from passing as anyone else's.

use std::borrow::Cow;
use std::fmt::{self, Write};

use crate::Kind;

/// The most bytes that one byte of input becomes: a control character, written as `\u{1b}`.
pub(super) const MAX_GROWTH: usize = 6;

const INDENT: &str = "    ";

/// Our own frame, and the tags that chat templates put around a tool's output.
const RESERVED: &[&str] = &["[drift-guard", "<system-reminder", "<tool_response"];

/// Breaks each of `markers` in `text` by writing its bracket as an HTML entity.
///
/// A marker is `<` or `[` followed by a name. It is found in any letter case, in opening and
/// closing form, and with spaces after the bracket. All other text is left as it is.
///
/// ```
/// use drift_guard_core::render::defuse;
///
/// assert_eq!(defuse("a < b </Context>", &["<context"]), "a < b &lt;/Context>");
/// ```
pub fn defuse<'a>(text: &'a str, markers: &[&str]) -> Cow<'a, str> {
    replace_brackets(text, |rest| markers.iter().any(|marker| starts_with_marker(rest, marker)))
}

fn defuse_reserved(text: &str) -> Cow<'_, str> {
    replace_brackets(text, |rest| {
        starts_with_special_token(rest)
            || RESERVED.iter().any(|marker| starts_with_marker(rest, marker))
    })
}

fn replace_brackets(text: &str, is_marker: impl Fn(&str) -> bool) -> Cow<'_, str> {
    let mut defused = String::new();
    let mut copied = 0;
    for (at, bracket) in text.match_indices(['<', '[']).filter(|(at, _)| is_marker(&text[*at..])) {
        defused.push_str(&text[copied..at]);
        defused.push_str(if bracket == "<" { "&lt;" } else { "&#91;" });
        copied = at + 1;
    }
    if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(defused + &text[copied..]) }
}

fn starts_with_marker(text: &str, marker: &str) -> bool {
    let Some((bracket, name)) = marker.split_at_checked(1) else { return false };
    text.strip_prefix(bracket).is_some_and(|rest| {
        let rest = rest.trim_start_matches(|c: char| c == '/' || c.is_whitespace());
        rest.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name))
    })
}

/// `<|im_end|>` and the like, which many local servers read as the real end of a turn.
fn starts_with_special_token(text: &str) -> bool {
    let is_bar = |c: char| c == '|' || c == '｜';
    let Some(rest) = text.strip_prefix('<').and_then(|rest| rest.strip_prefix(is_bar)) else {
        return false;
    };
    let end = rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_' || c == '▁');
    end.len() < rest.len() && end.strip_prefix(is_bar).is_some_and(|end| end.starts_with('>'))
}

fn is_plain_name(name: &str, kind: Kind) -> bool {
    const SIMPLE: [bool; 256] = {
        let (mut simple, mut byte) = ([false; 256], 0_u8);
        while byte.is_ascii() {
            simple[byte as usize] =
                byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.' | b'@' | b'/');
            byte += 1;
        }
        simple
    };
    let poses_as = |other: Kind| kind != other && name.eq_ignore_ascii_case(other.as_str());
    name.bytes().all(|byte| SIMPLE[usize::from(byte)])
        && !poses_as(Kind::User)
        && !poses_as(Kind::System)
}

/// Whether `text` is one line of printable ASCII with no bracket.
fn is_plain_body(text: &str) -> bool {
    let notable = |byte: u8| (byte.wrapping_sub(b' ') >= 0x5f) | (byte == b'<') | (byte == b'[');
    // No early exit, so that the loop is vectorised.
    !text.bytes().fold(false, |found, byte| found | notable(byte))
}

/// Writes a sender's name, in quotes if it could be misread. Returns whether it was quoted.
pub(super) fn write_name(name: &str, kind: Kind, out: &mut dyn Write) -> Result<bool, fmt::Error> {
    if is_plain_name(name, kind) {
        return out.write_str(name).map(|()| false);
    }
    write_quoted(name, out).map(|()| true)
}

/// Writes any text on one line, in quotes.
pub(super) fn write_quoted(text: &str, out: &mut dyn Write) -> fmt::Result {
    write!(out, "{:?}", defuse_reserved(text))
}

/// Writes a body with its further lines indented and its control characters made visible.
pub(super) fn write_body(text: &str, out: &mut dyn Write) -> fmt::Result {
    write_lines(text, INDENT, out)
}

/// As [`write_body`], with any indent.
pub(super) fn write_lines(text: &str, indent: &str, out: &mut dyn Write) -> fmt::Result {
    if is_plain_body(text) {
        return out.write_str(text);
    }
    let text = defuse_reserved(text);
    let mut copied = 0;
    for (at, c) in text.char_indices() {
        let end = at + c.len_utf8();
        match c {
            '\t' => continue,
            '\r' if text[end..].starts_with('\n') => continue,
            '\n' | '\r' | '\u{2028}' | '\u{2029}' => {
                out.write_str(&text[copied..end])?;
                out.write_str(indent)?;
            }
            _ if c.is_control() => write!(out, "{}{}", &text[copied..at], c.escape_unicode())?,
            _ => continue,
        }
        copied = end;
    }
    out.write_str(&text[copied..])
}
