//! Following a response as it passes, to see whether the model answered.

use super::event::Event;
use crate::Failure;
use crate::json::{Document, Text};
use crate::wire::Format;

/// The most that is held of a whole answer, or of one event.
const MAX_HELD_BYTES: usize = 16 << 20;
const MAX_ERROR_BYTES: usize = 16 << 10;

/// How far a response has come.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// Whether the model began to answer, once that is known.
    pub verdict: Option<Result<(), Failure>>,
    /// Whether it calls a tool, once that is known.
    pub has_call: Option<bool>,
}

/// Reads a response's body in pieces of any size.
#[derive(Debug)]
pub struct AnswerReader {
    format: Format,
    status: u16,
    /// Told from the first bytes, since not every server names its content type.
    is_stream: Option<bool>,
    /// All of a whole answer, or the part of a stream's last line.
    held: Vec<u8>,
    /// The data of the event so far.
    data: Vec<u8>,
    is_lost: bool,
    progress: Progress,
}

impl AnswerReader {
    /// For a response with this status.
    pub fn new(format: Format, status: u16) -> Self {
        let (held, data, progress) = Default::default();
        Self { format, status, is_stream: None, held, data, is_lost: false, progress }
    }

    fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// What is known so far.
    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    /// Says that the rest of the body cannot be read. It then counts as an answer if it comes whole.
    pub fn lose_track(&mut self) {
        (self.is_lost, self.held, self.data) = (true, Vec::new(), Vec::new());
    }

    /// Reads the next bytes of the body.
    pub fn feed(&mut self, bytes: &[u8]) {
        if self.is_lost || self.progress.has_call.is_some() {
            return;
        }
        if !self.is_success() {
            return self.held.extend(bytes.iter().take(MAX_ERROR_BYTES - self.held.len()));
        }
        let first = bytes.iter().find(|byte| byte.is_ascii_graphic());
        self.is_stream = self.is_stream.or(first.map(|byte| !b"{[".contains(byte)));
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.held.extend_from_slice(piece);
            if self.is_stream == Some(true) && piece.ends_with(b"\n") {
                self.end_line();
            }
        }
        if self.held.len() + self.data.len() > MAX_HELD_BYTES {
            self.lose_track();
        }
    }

    /// Says that the body is over: whole, or cut off.
    pub fn finish(&mut self, is_whole: bool) {
        if !self.is_success() {
            let failure = match self.status {
                400.. => Failure::of_status(self.status, &String::from_utf8_lossy(&self.held)),
                _ => Failure::Unread,
            };
            self.progress.verdict = Some(Err(failure));
        } else if is_whole && self.is_lost {
            self.progress.verdict.get_or_insert(Ok(()));
        } else if is_whole {
            if self.is_stream == Some(true) {
                self.end_line();
            } else {
                self.data = std::mem::take(&mut self.held);
            }
            self.end_event();
            if self.progress.verdict == Some(Ok(())) {
                self.progress.has_call.get_or_insert(false);
            }
        }
        self.progress.verdict.get_or_insert(Err(Failure::InDoubt));
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.held);
        match line.trim_ascii().strip_prefix(b"data:") {
            Some(data) => self.data.extend_from_slice(data),
            None if line.trim_ascii().is_empty() => self.end_event(),
            None => {}
        }
    }

    fn end_event(&mut self) {
        let data = std::mem::take(&mut self.data);
        let Ok(text) = Text::parse(String::from_utf8_lossy(&data)) else { return };
        let root = text.json();
        // Gemini streams as one array, unless it is asked for events.
        for event in root.elements().chain(root.is_object().then_some(root)) {
            let Event { has_output, has_call, failure } = Event::of(self.format, event);
            let Progress { verdict, has_call: known } = &mut self.progress;
            if verdict.is_none() {
                *verdict = has_output.then_some(Ok(())).or(failure.clone().map(Err));
            }
            // After an error the client tries again, so the run goes on.
            if has_call || (failure.is_some() && *verdict == Some(Ok(()))) {
                *known = Some(true);
            }
        }
    }
}
