//! The lines of an input, one at a time, so that only a line's length is limited.

use std::io::{self, BufRead, BufReader, Read};

use drift_guard_core::words::Bytes;
use drift_guard_host::encoding;

use crate::input::Source;
use crate::{Error, Result};

/// A message's 16 MiB of attachments can be six times as long in JSON.
const MAX_LINE_BYTES: usize = 128 << 20;

/// Calls `each` with the number and the text of every line.
pub fn for_each(source: Source<'_>, mut each: impl FnMut(usize, &str) -> Result) -> Result {
    let cannot_read = |error| Error::Usage(format!("cannot read {source}: {error}"));
    let (mut reader, mut start) = (source.open().map_err(cannot_read)?, Vec::new());
    reader.by_ref().take(2).read_to_end(&mut start).map_err(cannot_read)?;
    // Each line of UTF-16 is decoded behind the file's byte order mark.
    let (mark, line_end): (&[u8], &[u8]) = match start[..] {
        [0xff, 0xfe] => (&start, b"\n\0"),
        [0xfe, 0xff] => (&start, b"\0\n"),
        _ => (b"", b"\n"),
    };
    let mut reader = BufReader::new((&start[mark.len()..]).chain(reader));
    for number in 1.. {
        let mut bytes = mark.to_vec();
        let is_last = !read_line(&mut reader, line_end, &mut bytes).map_err(cannot_read)?;
        if bytes.len() > MAX_LINE_BYTES {
            let limit = Bytes(MAX_LINE_BYTES);
            return Err(Error::Usage(format!(
                "{source}:{number}: the line is over the limit of {limit}"
            )));
        }
        let line = encoding::decode(&bytes).map_err(|problem| {
            Error::Usage(format!(
                "{source} {}",
                problem.replace("line 1", &format!("line {number}"))
            ))
        })?;
        if is_last && number == 1 {
            // With no line feed at all, a carriage return ends a line.
            return (1..)
                .zip(line.split_inclusive('\r'))
                .try_for_each(|(number, line)| each(number, line));
        }
        each(number, &line)?;
        if is_last {
            break;
        }
    }
    Ok(())
}

/// Says whether it got as far as `line_end`, which is one unit of the encoding.
fn read_line(reader: &mut impl BufRead, line_end: &[u8], bytes: &mut Vec<u8>) -> io::Result<bool> {
    let mut reader = reader.take(MAX_LINE_BYTES as u64 + 1);
    while reader.read_until(b'\n', bytes)? > 0 {
        let rest_of_unit = bytes.len() % line_end.len();
        reader.by_ref().take(rest_of_unit as u64).read_to_end(bytes)?;
        if bytes.ends_with(line_end) {
            return Ok(true);
        }
    }
    Ok(false)
}
