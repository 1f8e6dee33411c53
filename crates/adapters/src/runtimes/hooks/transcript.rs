//! Reading the file in which an agent logs its conversation, one JSON record a line.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;

use serde_json::Value;

use crate::json_text;

/// The records that an agent has written since it was given a block.
pub(super) type Records<'a> = &'a mut dyn Iterator<Item = Value>;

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
    pub fn new(status: &Value, message: &Value) -> Option<Self> {
        let status = status.as_u64()?.try_into().ok()?;
        Some(Self { status, message: message.as_str()?.to_owned() })
    }
}

/// Where the next record will begin. `None` if the agent has not made the file.
pub(super) fn length(path: &Path) -> Option<u64> {
    fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|file| file.len())
}

/// The records from byte `start` on, without any that is half written.
pub(super) fn records(path: &Path, start: u64) -> impl Iterator<Item = Value> + use<> {
    // Opening anything but a file could block.
    let file = length(path).and_then(|_| File::open(path).ok());
    let file = file.and_then(|mut file| file.seek(SeekFrom::Start(start)).ok().map(|_| file));
    let lines = file.into_iter().flat_map(|file| BufReader::new(file).split(b'\n'));
    lines
        .map_while(Result::ok)
        .filter_map(|line| json_text::parse(&String::from_utf8_lossy(&line)).ok())
}

/// Whether one of the strings in `value` has `text` in it.
pub(super) fn holds(value: &Value, text: &str) -> bool {
    match value {
        Value::String(string) => string.contains(text),
        Value::Array(elements) => elements.iter().any(|element| holds(element, text)),
        Value::Object(members) => members.values().any(|member| holds(member, text)),
        _ => false,
    }
}

/// `text` as Gemini CLI and Codex write it between their tags.
pub(super) fn escape_brackets(text: &str) -> String {
    text.replace('<', "&lt;").replace('>', "&gt;")
}
