//! The suite that every adapter must pass, yours included.
//!
//! Describe your transcripts in [`Samples`], and call [`check`] from a test. The suite knows no
//! format: it compares the JSON before and after each delivery. `docs/writing-an-adapter.md` has a
//! whole example.

mod built_in;
mod checks;
mod compare;

use std::fmt;

use drift_guard_core::{Mailbox, Policy};
use serde_json::Value;

use crate::{Boundary, BoundaryHook};

/// Put this word in the newest text of each sample that can take mail: the last tool result, the
/// prompt, or the answer. All that stands before it must stay as it is, and mail must come after.
pub const NEWEST: &str = "NEWEST";

type Validator = Box<dyn Fn(&Value) -> Result<(), String>>;

/// Transcripts in an adapter's format. Include parallel calls, a failed tool, a result that is not
/// text, and a batch that is half answered.
#[derive(Default)]
#[must_use]
pub struct Samples {
    transcripts: Vec<(Boundary, Value)>,
    malformed: Vec<Value>,
    validator: Option<Validator>,
    are_events: bool,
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

    /// The samples of each adapter that works on a transcript.
    pub fn built_in() -> Vec<(&'static dyn BoundaryHook, Self)> {
        built_in::all()
    }
}

impl fmt::Debug for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Samples").field("transcripts", &self.transcripts).finish_non_exhaustive()
    }
}

/// The first rule that an adapter broke.
#[derive(Debug, thiserror::Error)]
#[error("the {adapter} adapter fails \"{rule}\": {problem}\n  sample: {sample}")]
#[non_exhaustive]
pub struct Failure {
    /// The adapter's name.
    pub adapter: String,
    /// The rule.
    pub rule: &'static str,
    /// What happened instead.
    pub problem: String,
    /// The sample, as JSON.
    pub sample: String,
}

/// Runs the suite. `open` must give a new, empty mailbox with the given policy on each call.
pub fn check(
    hook: &dyn BoundaryHook,
    samples: &Samples,
    open: impl Fn(Policy) -> drift_guard_core::Result<Mailbox>,
) -> Result<(), Failure> {
    checks::run(hook, samples, &open)
}

/// Runs the suite on each of [`Samples::built_in`]: a test of the mailboxes that `open` gives.
pub fn check_built_in(
    open: impl Fn(Policy) -> drift_guard_core::Result<Mailbox>,
) -> Result<(), Failure> {
    Samples::built_in().iter().try_for_each(|(hook, samples)| check(*hook, samples, &open))
}
