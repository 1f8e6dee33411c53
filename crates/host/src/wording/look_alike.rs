//! Keeping a line of someone's text from passing for a heading of `show`, or for an entry of mail.

/// Every pattern is decided within this many characters.
const START: usize = 400;

/// `text`, with `> ` before each such line. All others stay as they are.
pub fn quote_look_alikes(text: &str) -> String {
    let lines = text.split_inclusive(['\n', '\r', '\u{2028}', '\u{2029}']);
    lines.flat_map(|line| [if looks_like_ours(line) { "> " } else { "" }, line]).collect()
}

/// In any letter case and spacing.
fn looks_like_ours(line: &str) -> bool {
    let is_invisible = |c: char| unicode_width::UnicodeWidthChar::width(c) == Some(0);
    let line = line.trim_start_matches(|c: char| c.is_whitespace() || is_invisible(c));
    if !line.starts_with(['-', '[', 'a', 'A', 'm', 'M', 'q', 'Q']) {
        return false;
    }
    let visible = line.chars().filter(|c| !is_invisible(*c));
    let mut after_space = false;
    let spaced_once = visible.filter(|c| {
        let is_space = c.is_whitespace();
        !(std::mem::replace(&mut after_space, is_space) && is_space)
    });
    let start = spaced_once.take(START).collect::<String>().to_lowercase();
    let words: Vec<&str> = start.split_whitespace().collect();
    let has =
        |wanted: &[&str]| words.iter().any(|word| wanted.iter().any(|it| word.starts_with(it)));
    match words[..] {
        ["-", "from", name, ..] => {
            name.starts_with('"') || name.ends_with(':') || has(&["(user)", "(system)", "(peer)"])
        }
        ["attached" | "[attached", "file" | "image", name, ..] => {
            name.starts_with('"') || has(&["bytes", "kib", "mib"])
        }
        ["message" | "question", seq, "to", name, ..] => {
            seq.parse::<u64>().is_ok()
                && (name.starts_with('"') || has(&["(user)", "(system)", "(peer)"]))
        }
        ["[its", "sender", "waits", ..] | ["[answers", "your", "message", ..] => true,
        _ => false,
    }
}
