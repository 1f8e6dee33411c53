//! Finding the way in a text that is known to be JSON.

use std::borrow::Cow;
use std::ops::Range;

use fnv::FnvHashMap;
use memchr::memchr;

/// No value takes more than about this many steps to skip, and no fewer bytes pay for a shortcut.
const SHORTCUT_BYTES: usize = 192;
/// Nothing deeper is ever looked into.
const MAX_DEPTH: usize = 128;

/// Where each long value ends, by where it starts.
#[derive(Debug)]
pub(super) struct Shortcuts(FnvHashMap<usize, usize>);

impl Shortcuts {
    pub fn of(text: &str) -> Self {
        let mut ends = FnvHashMap::default();
        // Each open container's start, and how many of its bytes have shortcuts already.
        let mut open: Vec<(usize, usize)> = Vec::new();
        let (mut at, mut too_deep) = (0, 0usize);
        while let Some(byte) = text.as_bytes().get(at) {
            let start = at;
            at = if *byte == b'"' { string_end(text, at) } else { at + 1 };
            let closed = match byte {
                b'"' => Some((start, 0)),
                b'[' | b'{' if open.len() == MAX_DEPTH => {
                    too_deep += 1;
                    None
                }
                b'[' | b'{' => {
                    open.push((start, 0));
                    None
                }
                b']' | b'}' if too_deep > 0 => {
                    too_deep -= 1;
                    None
                }
                b']' | b'}' => open.pop(),
                _ => None,
            };
            let Some((start, mut skipped)) = closed else { continue };
            if at - start - skipped >= SHORTCUT_BYTES {
                ends.insert(start, at);
                skipped = at - start;
            }
            if let Some((_, of_parent)) = open.last_mut() {
                *of_parent += skipped;
            }
        }
        Self(ends)
    }
}

/// The start of a value, or of a key.
#[derive(Clone, Copy, Debug)]
pub struct Cursor<'a> {
    text: &'a str,
    shortcuts: &'a Shortcuts,
    pub(super) at: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn root(text: &'a str, shortcuts: &'a Shortcuts) -> Self {
        let mark = if text.starts_with('\u{feff}') { 3 } else { 0 };
        Self { text, shortcuts, at: 0 }.token_from(mark)
    }

    pub(super) fn moved_to(self, at: usize) -> Self {
        Self { at, ..self }
    }

    /// The first token at or after `at`.
    pub(super) fn token_from(self, at: usize) -> Self {
        let spaces = self.text.as_bytes()[at..].iter().take_while(|it| it.is_ascii_whitespace());
        self.moved_to(at + spaces.count())
    }

    pub(super) fn first_byte(self) -> u8 {
        self.text.as_bytes().get(self.at).copied().unwrap_or_default()
    }

    pub(super) fn span(self) -> Range<usize> {
        self.at..self.end()
    }

    pub(super) fn raw(self) -> &'a str {
        &self.text[self.span()]
    }

    fn end(self) -> usize {
        let bytes = self.text.as_bytes();
        if !matches!(self.first_byte(), b'"' | b'[' | b'{') {
            let is_inside =
                |it: &&u8| !matches!(it, b',' | b']' | b'}') && !it.is_ascii_whitespace();
            return self.at + bytes[self.at..].iter().take_while(is_inside).count();
        }
        let (mut at, mut depth) = (self.at, 0usize);
        while let Some(byte) = bytes.get(at) {
            at = match byte {
                b'"' if let Some(end) = end_of_word(bytes, at) => end,
                b'"' | b'[' | b'{' if let Some(end) = self.shortcuts.0.get(&at) => *end,
                b'"' => string_end(self.text, at),
                _ => {
                    depth += usize::from(matches!(byte, b'[' | b'{'));
                    depth -= usize::from(matches!(byte, b']' | b'}'));
                    at + 1
                }
            };
            if depth == 0 {
                break;
            }
        }
        at
    }

    /// The first element of an array, or the first key of an object.
    pub(super) fn first_child(self) -> Option<Self> {
        Some(self.token_from(self.at + 1)).filter(|it| !matches!(it.first_byte(), b']' | b'}'))
    }

    /// What follows the comma after this value, or the colon after this key.
    pub(super) fn following(self) -> Option<Self> {
        let separator = self.token_from(self.end());
        matches!(separator.first_byte(), b',' | b':').then(|| self.token_from(separator.at + 1))
    }

    /// An object's keys and values as they are written, repeated keys included.
    pub(super) fn pairs(self) -> impl Iterator<Item = (Self, Self)> {
        let pair = |key: Self| Some((key, key.following()?));
        let first = (self.first_byte() == b'{').then(|| pair(self.first_child()?)).flatten();
        std::iter::successors(first, move |(_, value)| pair(value.following()?))
    }

    /// Whether this string reads as `word`.
    pub(super) fn reads_as(self, word: &str) -> bool {
        // Most keys differ at once.
        let first = self.text.as_bytes()[self.at + 1];
        if first != b'\\' && word.bytes().next().is_some_and(|wanted| wanted != first) {
            return false;
        }
        let inside = self.inside_quotes();
        match inside.len().checked_sub(word.len()) {
            Some(0) => inside == word && !inside.contains('\\'),
            // An escape takes at most six bytes for one.
            Some(_) => inside.len() <= 6 * word.len() && unescape(inside) == word,
            None => false,
        }
    }

    pub(super) fn string(self) -> Cow<'a, str> {
        unescape(self.inside_quotes())
    }

    fn inside_quotes(self) -> &'a str {
        &self.text[self.at + 1..self.end() - 1]
    }
}

/// Most strings are short and have no escape, and a search or a look-up would cost more than this.
fn end_of_word(bytes: &[u8], start: usize) -> Option<usize> {
    let length = bytes[start + 1..].iter().take(24).position(|it| matches!(it, b'"' | b'\\'))?;
    (bytes[start + 1 + length] == b'"').then_some(start + length + 2)
}

fn string_end(text: &str, start: usize) -> usize {
    if let Some(end) = end_of_word(text.as_bytes(), start) {
        return end;
    }
    let mut at = start + 1;
    while let Some(length) = memchr(b'"', &text.as_bytes()[at..]) {
        at += length + 1;
        let backslashes = text[..at - 1].bytes().rev().take_while(|it| *it == b'\\').count();
        if backslashes % 2 == 0 {
            return at;
        }
    }
    text.len()
}

/// serde_json would hold a long string twice, and refuses half of a surrogate pair.
fn unescape(mut rest: &str) -> Cow<'_, str> {
    if memchr(b'\\', rest.as_bytes()).is_none() {
        return rest.into();
    }
    let mut text = String::with_capacity(rest.len());
    while let Some(at) = memchr(b'\\', rest.as_bytes()) {
        text.push_str(&rest[..at]);
        rest = &rest[at..];
        let mut length = 2;
        text.push(match rest.as_bytes()[1] {
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            b'u' => {
                let unit =
                    |at| u16::from_str_radix(rest.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
                let first = char::decode_utf16([0, 6].into_iter().map_while(unit)).next();
                let letter = first.and_then(Result::ok).unwrap_or(char::REPLACEMENT_CHARACTER);
                length = 6 * letter.len_utf16();
                letter
            }
            itself => itself.into(),
        });
        rest = &rest[length..];
    }
    (text + rest).into()
}
