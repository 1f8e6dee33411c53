//! Text files as editors and shells save them.

use std::borrow::Cow;

/// Reads UTF-8, or UTF-16 with a byte order mark, which is what Windows PowerShell's `>` writes.
/// The mark is dropped. An error is the end of a sentence that starts with the file's name.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => {
            str::from_utf8(rest).map(Cow::from).map_err(|error| {
                let line = line_at(rest, error.valid_up_to());
                format!("is not UTF-8 at line {line} (save it as UTF-8)")
            })
        }
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Cow<'_, str>, String> {
    let (pairs, odd) = bytes.as_chunks();
    match char::decode_utf16(pairs.iter().copied().map(unit)).collect() {
        Ok(text) if odd.is_empty() => Ok(Cow::Owned(text)),
        _ => Err("is damaged UTF-16 (save it as UTF-8)".into()),
    }
}

/// The number of the line that holds `offset`, from 1.
pub(crate) fn line_at(bytes: &[u8], offset: usize) -> usize {
    1 + bytes.iter().take(offset).filter(|byte| **byte == b'\n').count()
}

#[cfg(test)]
mod tests {
    use super::decode;

    #[test]
    fn a_byte_order_mark_picks_the_encoding() {
        for bytes in
            [&b"\xc3\xa9"[..], b"\xef\xbb\xbf\xc3\xa9", b"\xff\xfe\xe9\0", b"\xfe\xff\0\xe9"]
        {
            assert_eq!(decode(bytes).unwrap(), "é");
        }
    }

    #[test]
    fn other_bytes_are_not_guessed_at() {
        assert_eq!(decode(b"a\n\xe9").unwrap_err(), "is not UTF-8 at line 2 (save it as UTF-8)");
        assert!(decode(b"\xff\xfea").is_err());
        assert!(decode(b"\xff\xfe\0\xd8").is_err());
    }
}
