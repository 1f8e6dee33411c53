//! Other people's text, made safe to show.

use std::borrow::Cow;
use std::fmt::Write;

const MASK: &str = "***";

/// Whether a terminal would act on `c`, or reorder the text around it, rather than draw it.
fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` on one line, with controls spelt out as `\n` or `\u{1b}`.
pub fn inert(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_active(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// The same JSON, with the controls that JSON lets stand in a string escaped as well.
pub fn inert_json(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for c in json.chars() {
        if is_active(c) && c >= ' ' {
            let _ = write!(shown, "\\u{:04x}", u32::from(c));
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Hides the password of every URL in a sentence.
pub fn mask_urls(sentence: &str) -> String {
    sentence.split_inclusive(char::is_whitespace).map(mask_url).collect()
}

/// Hides the password of one URL. It is not parsed: a malformed URL is the kind that errors show.
pub fn mask_url(url: &str) -> Cow<'_, str> {
    let Some((scheme, rest)) = url.split_once("://") else { return url.into() };
    let (login, place) = match rest.rsplit_once('@') {
        Some((login, place)) => match login.split_once(':') {
            Some((user, _)) => (format!("{user}:{MASK}@"), place),
            None => (format!("{MASK}@"), place),
        },
        None => (String::new(), rest),
    };
    let in_query = ["password=", "pass="].into_iter().find_map(|key| {
        let (before, _) = rest.split_once(key)?;
        Some((before.len() + key.len()).saturating_sub(rest.len() - place.len()))
    });
    match in_query {
        Some(start) => format!("{scheme}://{login}{}{MASK}", &place[..start]).into(),
        None => format!("{scheme}://{login}{place}").into(),
    }
}

/// `1 message`, `2 messages`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_are_spelt_out_and_letters_are_not() {
        assert_eq!(inert("é\x1b[2J\u{9b}\u{202e}\n日"), r"é\u{1b}[2J\u{9b}\u{202e}\n日");
    }

    #[test]
    fn inert_json_has_the_same_value() {
        let value = serde_json::json!({"text": "\x1b\x7f\u{9b}\u{2066}é\n"});
        let shown = inert_json(&serde_json::to_string_pretty(&value).unwrap());
        assert!(shown.contains(r"\u001b\u007f\u009b\u2066é\n"), "{shown}");
        assert_eq!(serde_json::from_str::<serde_json::Value>(&shown).unwrap(), value);
    }

    #[test]
    fn passwords_are_masked() {
        for (url, masked) in [
            ("redis://:secret@host:1/0", "redis://:***@host:1/0"),
            ("redis://me:s/e@c#r et@host", "redis://me:***@host"),
            ("redis://secret@host", "redis://***@host"),
            ("redis://host/?password=secret", "redis://host/?password=***"),
            ("redis://me:secret@host/?pass=secret", "redis://me:***@host/?pass=***"),
            ("redis://host/?pass=sec@ret", "redis://***@***"),
            ("redis://host:1", "redis://host:1"),
            ("me@host", "me@host"),
        ] {
            assert_eq!(mask_url(url), masked);
        }
    }
}
