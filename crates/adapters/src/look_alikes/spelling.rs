//! Reading a name however it is spelled.

/// The most separators that may stand between two letters of a name.
const MOST_SEPARATORS: usize = 8;

/// The ASCII character that `c` passes for, in lower case, or else `c`.
pub(super) fn plain(c: char) -> char {
    // Cyrillic, Greek and others.
    const TWINS: [(&str, char); 13] = [
        ("аАαΑɑ", 'a'),
        ("ВΒ", 'b'),
        ("ԁ", 'd'),
        ("еЕΕ", 'e'),
        ("ɡ", 'g'),
        ("іІιΙı", 'i'),
        ("МΜ", 'm'),
        ("Ν", 'n'),
        ("оОοΟ", 'o'),
        ("ѕЅ", 's'),
        ("ТΤ", 't'),
        ("【〔⟦«‹", '['),
        ("】〕⟧»›", ']'),
    ];
    let ascii = |code: u32| char::from(code as u8).to_ascii_lowercase();
    match u32::from(c) {
        code @ ..0x80 => ascii(code),
        full_width @ 0xff01..=0xff5e => ascii(full_width - 0xfee0),
        // Bold, italic and the like: each style has A to Z, and then a to z.
        styled @ 0x1d400..=0x1d6a3 => ascii(u32::from(b'a') + (styled - 0x1d400) % 26),
        _ => TWINS.iter().find(|(twins, _)| twins.contains(c)).map_or(c, |(_, letter)| *letter),
    }
}

/// What follows `name`, which is in lower case, if `text` starts with it. Between its letters there
/// may be spaces, dashes, characters with no width and the like.
pub(super) fn after_name<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut rest = text.chars();
    for (index, wanted) in name.chars().enumerate() {
        let mut next =
            rest.by_ref().take(if index == 0 { 1 } else { MOST_SEPARATORS + 1 }).map(plain);
        next.find(|c| !is_separator(*c)).filter(|c| *c == wanted)?;
    }
    Some(rest.as_str())
}

pub(super) fn is_separator(c: char) -> bool {
    !c.is_alphanumeric() && c != '\n' && !is_opening(c) && !is_closing(c)
}

pub(super) fn is_opening(c: char) -> bool {
    matches!(plain(c), '[' | '<' | '(' | '{')
}

pub(super) fn is_closing(c: char) -> bool {
    matches!(plain(c), ']' | '>' | ')' | '}')
}
