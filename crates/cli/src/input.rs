//! Reading a file or stdin, up to a limit.

use std::borrow::Cow;
use std::fmt;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

use drift_guard_core::words::Bytes;

use drift_guard_host::{encoding, mask_url};

use crate::{Error, Result, output};

/// The most that a command reads at once.
pub const MAX_BYTES: usize = 64 << 20;

/// Where input comes from. It is shown as an error should name it.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    Stdin,
    File(&'a Path),
}

impl<'a> Source<'a> {
    /// `-` is stdin.
    pub fn named(path: &'a Path) -> Self {
        if path == "-" { Self::Stdin } else { Self::File(path) }
    }

    /// Reads all of it, or fails as soon as it is past [`MAX_BYTES`].
    pub fn read(self) -> Result<Vec<u8>> {
        self.read_up_to(MAX_BYTES)
    }

    /// As [`read`](Self::read), with another limit. A file that is over it is not read at all.
    pub fn read_up_to(self, limit: usize) -> Result<Vec<u8>> {
        let too_large = || Error::Usage(format!("{self} is over the limit of {}", Bytes(limit)));
        if matches!(self, Self::File(path) if path.metadata().is_ok_and(|it| it.len() > limit as u64))
        {
            return Err(too_large());
        }
        let mut bytes = Vec::new();
        self.open()
            .and_then(|reader| reader.take(limit as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| Error::Usage(format!("cannot read {self}: {error}")))?;
        if bytes.len() > limit { Err(too_large()) } else { Ok(bytes) }
    }

    /// What was [read](Self::read), as text.
    pub fn decode(self, bytes: &[u8]) -> Result<Cow<'_, str>> {
        encoding::decode(bytes).map_err(|problem| Error::Usage(format!("{self} {problem}")))
    }

    pub fn open(self) -> io::Result<Box<dyn Read>> {
        if let Self::File(path) = self {
            return Ok(Box::new(File::open(path)?));
        }
        if io::stdin().is_terminal() {
            output::note("reading from the terminal; end with Ctrl-D");
        }
        Ok(Box::new(io::stdin()))
    }
}

impl fmt::Display for Source<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdin => f.write_str("stdin"),
            Self::File(path) => f.write_str(&mask_url(&path.to_string_lossy())),
        }
    }
}
