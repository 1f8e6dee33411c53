//! What a mode must do for the agent loop.

use std::time::Duration;

use serde_json::Value;

use crate::{Arrival, Outcome, Result};

/// A way of handling mail, as the loop sees it.
pub(super) trait Handler<'a> {
    /// A message is sent.
    fn arrive(&mut self, arrival: &'a Arrival) -> Result<()>;

    /// Whether the model call or the tool batch in progress is to be abandoned.
    fn interrupts(&self) -> bool {
        false
    }

    /// A tool has returned. Its batch has not been cut to size yet.
    fn after_tool(&mut self, _result: &mut String) {}

    /// The next request is ready, and ends in tool results.
    fn at_boundary(&mut self, _messages: &mut Vec<Value>, _now: Duration) -> Result<()> {
        Ok(())
    }

    /// The run has ended or was interrupted. Returns whether it added the prompt for another.
    fn next_turn(&mut self, messages: &mut Vec<Value>, now: Duration) -> Result<bool>;

    /// What became of each message that has arrived.
    fn outcomes(&mut self) -> Result<Vec<Outcome>>;
}
