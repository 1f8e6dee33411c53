//! Reading the file in which an agent logs its conversation, one JSON record a line.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;

use crate::json::{Json, Text};

/// Enough for a long last answer.
const TAIL_BYTES: u64 = 256 << 10;

/// The records that an agent has written since it was given a block.
pub(super) type Records<'a> = &'a mut dyn Iterator<Item = Text<'static>>;

/// What those records say of the block.
#[derive(Debug, Default)]
pub(super) struct Trace {
    pub progress: Progress,
    /// How many answers the model has begun without the block.
    pub answers_without: usize,
    /// Why the last request that held it failed.
    pub error: Option<ProviderError>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Progress {
    /// There is no transcript, or nothing in it that is understood.
    #[default]
    Unknown,
    /// The model has not answered it, but still may.
    Waiting,
    /// It left the conversation before the model answered it.
    Dropped,
    /// The working model began to answer a request that held it whole.
    Read,
}

/// A provider's answer to a request that it did not serve.
#[derive(Debug)]
pub(super) struct ProviderError {
    pub status: u16,
    pub message: String,
}

impl ProviderError {
    pub fn new(status: Json<'_>, message: Json<'_>) -> Option<Self> {
        let status = status.shallow().as_u64()?.try_into().ok()?;
        Some(Self { status, message: message.as_str()?.into_owned() })
    }
}

/// Where the next record will begin. `None` if the agent has not made the file.
pub(super) fn length(path: &Path) -> Option<u64> {
    fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|file| file.len())
}

/// The records from byte `start` on, without any that is half written.
pub(super) fn records(path: &Path, start: u64) -> impl Iterator<Item = Text<'static>> + use<> {
    lines(path, start).filter_map(|line| Text::parse(line).ok())
}

/// The records near the end, the last one first.
pub(super) fn last_records(path: &Path) -> impl Iterator<Item = Text<'static>> + use<> {
    let start = length(path).unwrap_or(0).saturating_sub(TAIL_BYTES);
    let lines: Vec<String> = lines(path, start).collect();
    lines.into_iter().rev().filter_map(|line| Text::parse(line).ok())
}

/// Whether `text` is near the end of the transcript.
pub fn transcript_has_lately(path: &Path, text: &str) -> bool {
    lines(path, length(path).unwrap_or(0).saturating_sub(TAIL_BYTES))
        .any(|line| line.contains(text))
}

fn lines(path: &Path, start: u64) -> impl Iterator<Item = String> + use<> {
    // Opening anything but a file could block.
    let file = length(path).and_then(|_| File::open(path).ok());
    let file = file.and_then(|mut file| file.seek(SeekFrom::Start(start)).ok().map(|_| file));
    let lines = file.into_iter().flat_map(|file| BufReader::new(file).split(b'\n'));
    lines.map_while(Result::ok).map(|line| {
        String::from_utf8(line).unwrap_or_else(|it| String::from_utf8_lossy(it.as_bytes()).into())
    })
}

/// Whether one of the strings in `value` has `text` in it.
pub(super) fn holds(value: Json<'_>, text: &str) -> bool {
    match value.as_str() {
        Some(string) => string.contains(text),
        None => value.children().any(|child| holds(child, text)),
    }
}

/// `text` as Gemini CLI and Codex write it between their tags.
pub(super) fn escape_brackets(text: &str) -> String {
    text.replace('<', "&lt;").replace('>', "&gt;")
}
