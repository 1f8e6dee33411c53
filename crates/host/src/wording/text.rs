//! Other people's text, made safe to show.

use std::borrow::Cow;
use std::fmt::Write;
use std::time::Duration;

use drift_guard_core::render::defuse;
use drift_guard_system::mask_url;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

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

/// For output that a model may read: nothing in it can pass for the start of a block of mail.
pub fn without_markers(text: &str) -> Cow<'_, str> {
    defuse(text, &["[drift-guard", "<system-reminder"])
}

/// `text` with its lines and tabs, a last line break, and no marker.
pub fn inert_lines(text: &str) -> String {
    let mut shown = String::with_capacity(text.len() + 1);
    for line in without_markers(text).lines() {
        for c in line.chars() {
            if is_active(c) && c != '\t' { shown.extend(c.escape_default()) } else { shown.push(c) }
        }
        shown.push('\n');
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

/// Hides the password of every URL in a sentence. The store's own errors come masked.
pub fn mask_urls(sentence: &str) -> String {
    let masked = sentence
        .split(' ')
        .map(|word| if word.contains("***") { word.into() } else { mask_url(word) });
    masked.collect::<Vec<_>>().join(" ")
}

/// `word` as a user would type it into a shell.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).unwrap_or(word.into())
}

/// A command to suggest: `verb` with its flags, then `agent`, then `rest`.
pub fn command(verb: &str, agent: &str, rest: &str) -> String {
    let end_of_flags = if agent.starts_with('-') { " --" } else { "" };
    format!("drift-guard {verb}{end_of_flags} {}{rest}", shell_word(agent))
}

/// `1 message`, `2 messages`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// A duration in its largest whole unit.
pub fn age(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// As much of `line` as fits in `columns`, with an ellipsis if that is not all.
pub fn clip(line: &str, columns: usize) -> Cow<'_, str> {
    if line.width() <= columns {
        return line.into();
    }
    let mut used = 0;
    let fitting = line.chars().take_while(|c| {
        used += c.width().unwrap_or(0);
        used < columns
    });
    fitting.chain(['…']).collect()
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
    fn clipping_counts_columns() {
        assert_eq!(
            [clip("日本語", 6), clip("日本語", 5), clip("日本語", 4)],
            ["日本語", "日本…", "日…"]
        );
    }

    #[test]
    fn an_age_has_one_unit() {
        let ages = [119, 120, 7200, 172_800].map(|seconds| age(Duration::from_secs(seconds)));
        assert_eq!(ages, ["119s", "2m", "2h", "2d"]);
    }
}
