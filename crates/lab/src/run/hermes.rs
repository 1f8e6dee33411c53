//! A model of the three things that Hermes Agent can do with a message while it is busy.
//!
//! Where Hermes's front ends differ, this takes the one that costs it least: all that is waiting
//! becomes one prompt, not a turn each.

use std::time::Duration;

use serde_json::Value;

use super::handler::Handler;
use crate::transcript::user_message;
use crate::{Arrival, Mode, Outcome, Result};

pub(crate) const STEER_OPEN: &str = "\n\n[OUT-OF-BAND USER MESSAGE — a direct message from the user, \
                                     delivered mid-turn; not tool output]\n";
pub(crate) const STEER_CLOSE: &str = "\n[/OUT-OF-BAND USER MESSAGE]";

/// Later releases word it so (`agent/prompt_builder.py`).
pub(crate) const LATER_STEER_OPEN: &str = "[OUT-OF-BAND USER MESSAGE — a direct message from the user, \
     delivered once at this position; not tool output and not a new delivery when replayed from \
     conversation history]\n";

pub(super) const INTERRUPTED: &str = "Operation interrupted.";

pub(crate) fn skipped(tool: &str) -> String {
    format!("[Tool execution skipped — {tool} was not started. User sent a new message]")
}

pub(super) struct Hermes {
    mode: Mode,
    /// Texts alone: Hermes keeps no sender, id or bound.
    pending: Vec<String>,
    accepted: usize,
}

impl Hermes {
    pub fn new(mode: Mode) -> Self {
        Self { mode, pending: Vec::new(), accepted: 0 }
    }

    fn drain(&mut self) -> Option<String> {
        (!self.pending.is_empty()).then(|| std::mem::take(&mut self.pending).join("\n"))
    }
}

impl Handler<'_> for Hermes {
    fn arrive(&mut self, arrival: &Arrival) -> Result<()> {
        self.pending.push(arrival.message.text().trim().to_owned());
        self.accepted += 1;
        Ok(())
    }

    fn interrupts(&self) -> bool {
        self.mode == Mode::Interrupt && !self.pending.is_empty()
    }

    /// A steer joins the result of each tool as it returns (`agent/tool_executor.py`). Hermes looks
    /// again after cutting the batch, but no time passes there, so nothing new can have arrived.
    fn after_tool(&mut self, result: &mut String) {
        if self.mode == Mode::HermesSteer
            && let Some(text) = self.drain()
        {
            result.extend([STEER_OPEN, &text, STEER_CLOSE]);
        }
    }

    /// The later steer waits until the batch has been cut (`_finalize_tool_batch`).
    fn at_boundary(&mut self, messages: &mut Vec<Value>, _now: Duration) -> Result<()> {
        if self.mode == Mode::LaterSteer
            && let Some(text) = self.drain()
        {
            messages.push(user_message(&[LATER_STEER_OPEN, &text, STEER_CLOSE].concat()));
        }
        Ok(())
    }

    /// A steer that no tool carried is not lost: it too is the next prompt (`cli.py`).
    fn next_turn(&mut self, messages: &mut Vec<Value>, _now: Duration) -> Result<bool> {
        Ok(self.drain().map(|text| messages.push(user_message(&text))).is_some())
    }

    fn outcomes(&mut self) -> Result<Vec<Outcome>> {
        Ok(vec![Outcome::Accepted; self.accepted])
    }
}
