//! The transcripts that an adapter is tested on.

use std::fmt;

use serde_json::Value;

use crate::Boundary;

/// Put this word in the newest text of each sample that can take mail: the last tool result, the
/// prompt, or the answer. All that stands before it must stay as it is, and mail must come after.
pub const NEWEST: &str = "NEWEST";

pub(super) type Validator = Box<dyn Fn(&Value) -> Result<(), String>>;

/// Transcripts in an adapter's format. Include parallel calls, a failed tool, a result that is not
/// text, and a batch that is half answered.
#[derive(Default)]
#[must_use]
pub struct Samples {
    pub(super) transcripts: Vec<(Boundary, Value)>,
    pub(super) malformed: Vec<Value>,
    pub(super) validator: Option<Validator>,
    pub(super) are_events: bool,
}

impl Samples {
    /// No samples yet. The suite needs at least one at [`Boundary::AfterTools`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a transcript that stands at `boundary`.
    pub fn at(mut self, boundary: Boundary, transcript: Value) -> Self {
        self.transcripts.push((boundary, transcript));
        self
    }

    /// Adds an input that must be an error.
    pub fn malformed(mut self, input: Value) -> Self {
        self.malformed.push(input);
        self
    }

    /// Has every transcript with mail in it judged by the runtime's own rules.
    pub fn validated_by(mut self, rules: impl Fn(&Value) -> Result<(), String> + 'static) -> Self {
        self.validator = Some(Box::new(rules));
        self
    }

    /// Says that the samples are events, which the adapter replaces with its answer. They need no
    /// [`NEWEST`].
    pub fn are_events(mut self) -> Self {
        self.are_events = true;
        self
    }
}

impl fmt::Debug for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Samples").field("transcripts", &self.transcripts).finish_non_exhaustive()
    }
}
