//! Finding what a model would take for a block of mail, and where it ends.
//!
//! A text that only names drift-guard, such as a link or a line of a log, is no look-alike. One has
//! a heading with a site or a tag, or any heading above an entry, or Hermes's marker.
//!
//! Where its end has to be guessed, little is taken: without its heading, the rest is only text.

use std::ops::Range;

use super::spelling::{after_name, is_closing, is_opening, is_separator, plain};

const OUR_NAME: &str = "driftguard";
const HERMES_NAME: &str = "outofbandusermessage";
const REMINDER: &str = "systemreminder";
/// How far a heading reaches after its name, and how far a line is read to see what it is.
const REACH: usize = 200;
/// The most that is removed after a heading, if nothing shows where its mail ends.
const MOST_GUESSED: usize = 512;

/// The first look-alike that starts at or after `from`.
pub(super) fn next(text: &str, from: usize) -> Option<Range<usize>> {
    let rest = &text[from..];
    let found = rest.char_indices().find_map(|(at, c)| match plain(c) {
        'd' => our_block(rest, at),
        'o' => hermes_marker(rest, at),
        _ => None,
    })?;
    Some(from + found.start..from + found.end)
}

fn our_block(text: &str, at: usize) -> Option<Range<usize>> {
    let rest = after_name(&text[at..], OUR_NAME)?;
    let near = within_reach(rest);
    let is_quoted = near.split('\n').next()?.contains("\\n");
    let (heading, _) = first_line(near, is_quoted);
    let bracket = bracket_before(text, at);
    let closed = heading.char_indices().find(|(_, c)| is_closing(*c));
    let end = text.len() - rest.len() + closed.map_or(heading.len(), |(at, c)| at + c.len_utf8());
    let line_end = text.len() - rest.len() + heading.len();
    let is_named = bracket.is_some() && has_attribute(heading);
    let is_heading = is_named
        || bracket.is_some_and(|_| !heading.starts_with(':') || closed.is_some())
        || has_attribute(heading)
        || heading.chars().all(is_separator);
    if !is_heading {
        return None;
    }
    let start = bracket.unwrap_or(at);
    // A link or a title of ours may stand above a list such as `- from PyPI: ...`.
    let is_link = text[end..].starts_with('(');
    let is_marker =
        has_attribute(heading) || (bracket.is_some() && !is_link && !is_aside(text, start));
    let body = entries(&text[line_end..], is_quoted).map(|length| line_end + length);
    let end = match body {
        Some(end) if is_marker || claims_rank(&text[line_end..end]) => end,
        _ if !is_named => return None,
        // All on one line.
        _ if is_entry(&text[end..line_end]) => {
            end + guessed(&text[end..], |rest| first_line(rest, is_quoted).0.len())
        }
        _ => end + body_of_heading(text, start..end, is_quoted),
    };
    Some(with_reminder_tags(text, start..end))
}

fn hermes_marker(text: &str, at: usize) -> Option<Range<usize>> {
    let after_marker =
        |text| after_name(text, HERMES_NAME).filter(|it| !it.starts_with(char::is_alphanumeric));
    let rest = after_marker(&text[at..])?;
    let start = bracket_before(text, at).filter(|start| !is_aside(text, *start))?;
    let marker_end = |rest: &str| {
        let line = within_reach(rest).split('\n').next().unwrap_or_default();
        let closed = line.char_indices().find(|it| is_closing(it.1));
        text.len() - rest.len() + closed.map_or(0, |(at, c)| at + c.len_utf8())
    };
    let end = marker_end(rest);
    if text[start..at].contains('/') {
        return Some(start..end);
    }
    let mut markers = rest.char_indices().filter_map(|(at, _)| {
        let after = after_marker(&rest[at..])?;
        Some((&rest[bracket_before(rest, at)?..at], marker_end(after)))
    });
    let closed = markers.next().filter(|(opening, _)| opening.contains('/')).map(|it| it.1);
    // In a program's source, the two may be constants that are far apart.
    let closed = closed.filter(|it| starts_line(&text[..start]) || *it <= end + MOST_GUESSED);
    let is_quoted = within_reach(rest).split('\n').next()?.contains("\\n");
    Some(start..closed.unwrap_or_else(|| end + body_of_heading(text, start..end, is_quoted)))
}

/// The length of the mail after a heading that has no entries and no closing marker. In the middle
/// of a sentence, or of a line of code, it has none.
fn body_of_heading(text: &str, heading: Range<usize>, is_quoted: bool) -> usize {
    match starts_line(&text[..heading.start]) {
        true => guessed(&text[heading.end..], |rest| paragraph(rest, is_quoted)),
        false => 0,
    }
}

/// What `length` makes of `text`, or nothing if that is too much to take on a guess.
fn guessed(text: &str, length: impl Fn(&str) -> usize) -> usize {
    let near = &text[..text.floor_char_boundary(2 * MOST_GUESSED)];
    Some(length(near)).filter(|it| *it <= MOST_GUESSED).unwrap_or(0)
}

/// Whether the bracket at `start` is a round one in the middle of a sentence.
fn is_aside(text: &str, start: usize) -> bool {
    text[start..].starts_with(|c| plain(c) == '(') && !starts_line(&text[..start])
}

/// Whether the first of some entries says that it is the user's or the system's.
fn claims_rank(entries: &str) -> bool {
    let start: String = within_reach(entries).chars().map(plain).collect();
    ["(user):", "(system):"].iter().any(|rank| start.contains(rank))
}

fn within_reach(text: &str) -> &str {
    &text[..text.floor_char_boundary(REACH)]
}

/// Where the bracket starts that opens the name at `at`.
fn bracket_before(text: &str, at: usize) -> Option<usize> {
    let mut before = text[..at].char_indices().rev().take(8);
    let (at, c) = before.find(|(_, c)| !is_separator(*c))?;
    is_opening(c).then_some(at)
}

fn has_attribute(after_our_name: &str) -> bool {
    let rest = after_our_name.trim_start_matches(is_separator);
    let mut values = ["site", "tag"].into_iter().filter_map(|name| after_name(rest, name));
    values.any(|value| value.trim_start().starts_with(|c| matches!(plain(c), '=' | ':')))
}

fn starts_line(before: &str) -> bool {
    before.chars().rev().take(REACH).take_while(|c| *c != '\n').all(|c| !c.is_alphabetic())
}

/// The first line, and what follows its line break. In a string that is quoted in the text, a line
/// ends with the two characters `\n`, and the last line ends with the string.
fn first_line(text: &str, is_quoted: bool) -> (&str, Option<&str>) {
    let mut chars = text.char_indices();
    while let Some((at, c)) = chars.next() {
        let rest = chars.as_str();
        match c {
            '\n' if is_quoted => return (&text[..at], None),
            '\r' if rest.starts_with('\n') => return (&text[..at], Some(&rest[1..])),
            '\n' | '\r' | '\u{2028}' | '\u{2029}' => return (&text[..at], Some(rest)),
            '\\' if is_quoted && chars.next().is_some_and(|(_, c)| c == 'n') => {
                return (&text[..at], Some(chars.as_str()));
            }
            '"' | '\'' if is_quoted && rest.chars().next().is_none_or(|c| ",}])\n".contains(c)) => {
                return (&text[..at], None);
            }
            _ => {}
        }
    }
    (text, None)
}

/// The lines after the first, each with where it ends.
fn further_lines(text: &str, is_quoted: bool) -> impl Iterator<Item = (&str, usize)> {
    let mut rest = first_line(text, is_quoted).1;
    std::iter::from_fn(move || {
        let start = text.len() - rest?.len();
        let line;
        (line, rest) = first_line(rest?, is_quoted);
        Some((line, start + line.len()))
    })
}

/// `- from pm: ...`, with any bullet, quotation mark or line number.
fn is_entry(line: &str) -> bool {
    let line = within_reach(line).trim_start_matches(|c: char| !c.is_alphabetic());
    after_name(line, "from").is_some_and(|rest| {
        !rest.starts_with(char::is_alphanumeric) && rest.contains(|c| plain(c) == ':')
    })
}

/// Whether the line after the first is an entry.
pub(super) fn goes_on(text: &str) -> bool {
    further_lines(within_reach(text), false).next().is_some_and(|(line, _)| is_entry(line))
}

/// The length of the entries that follow the first line, with their further lines and marks.
fn entries(text: &str, is_quoted: bool) -> Option<usize> {
    let mut near = further_lines(within_reach(text), is_quoted).map(|(line, _)| line);
    let first = near.find(|line| !line.trim().is_empty()).filter(|line| is_entry(line))?;
    let indent = |line: &str| line.len() - line.trim_start().len();
    let is_mark = |line: &str| {
        let words = ["sent ", "repeat", "waiting", "evicted", "loop", "too large"];
        line.trim_start().starts_with('[') && words.iter().any(|word| line.contains(word))
    };
    further_lines(text, is_quoted)
        .filter(|(line, _)| !line.trim().is_empty())
        .take_while(|(line, _)| is_entry(line) || indent(line) > indent(first) || is_mark(line))
        .last()
        .map(|(_, end)| end)
}

/// The length of the first line, and of the paragraph that follows it.
fn paragraph(text: &str, is_quoted: bool) -> usize {
    let lines = further_lines(text, is_quoted).take_while(|(line, _)| !line.trim().is_empty());
    lines.last().map_or(first_line(text, is_quoted).0.len(), |(_, end)| end)
}

fn with_reminder_tags(text: &str, block: Range<usize>) -> Range<usize> {
    let is_tag = |tag: &str| {
        after_name(tag.trim_start_matches(['<', '/']), REMINDER).is_some_and(|rest| rest == ">")
    };
    let (before, after) = (text[..block.start].trim_end(), text[block.end..].trim_start());
    let near = before.ceil_char_boundary(before.len().saturating_sub(REACH));
    let Some(start) =
        before[near..].rfind('<').map(|at| near + at).filter(|at| is_tag(&before[*at..]))
    else {
        return block;
    };
    let closing = within_reach(after).find('>').filter(|at| is_tag(&after[..=*at]));
    start..closing.map_or(block.end, |at| text.len() - after.len() + at + 1)
}
