//! What a mode must do for the replay.

use std::time::Duration;

use super::agent::Mail;
use crate::{Outcome, Result};

/// When an agent could take mail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Moment {
    /// The first request of a run.
    Start,
    /// During a model call. To take mail is to cancel the call and make it again.
    Thinking,
    /// The request after a tool.
    Tools,
    /// The model has answered. To take mail is to call it once more.
    End,
    /// Between runs, likewise.
    Idle,
}

/// The new mail in one request.
pub(super) struct Carried {
    /// Numbered from 0, as they came to the reader.
    pub messages: Vec<usize>,
    /// With their framing.
    pub bytes: usize,
}

/// A way of handling mail.
pub(super) trait Reader<'a> {
    fn arrive(&mut self, mail: &'a Mail) -> Result<()>;

    /// False only if, until more arrives, no step of a run would take any.
    fn may_take(&self) -> bool;

    fn take(&mut self, moment: Moment, now: Duration) -> Result<Option<Carried>>;

    /// Whether it holds nothing, and owes the model no notice.
    fn is_empty(&self) -> Result<bool>;

    /// What became of each message that has arrived.
    fn outcomes(&mut self) -> Result<Vec<Outcome>>;
}
