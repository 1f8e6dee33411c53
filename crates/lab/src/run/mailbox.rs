//! drift-guard itself: a real mailbox and the Chat Completions adapter, on a simulated clock.

use std::time::Duration;

use drift_guard_adapters::BoundaryHook;
use drift_guard_adapters::wire::Format;
use drift_guard_core::Policy;
use serde_json::Value;

use super::handler::Handler;
use super::senders::Senders;
use crate::transcript::as_transcript;
use crate::{Arrival, Outcome, Result};

pub(super) struct DriftGuard<'a>(Senders<'a>);

impl DriftGuard<'_> {
    pub fn new(policy: &Policy) -> Result<Self> {
        Senders::new(policy).map(Self)
    }
}

impl<'a> Handler<'a> for DriftGuard<'a> {
    fn arrive(&mut self, arrival: &'a Arrival) -> Result<()> {
        self.0.send(arrival.at, &arrival.message)
    }

    fn at_boundary(&mut self, messages: &mut Vec<Value>, now: Duration) -> Result<()> {
        self.0.advance_to(now)?;
        as_transcript(messages, |list| Format::OpenAiChat.deliver(&self.0.mailbox, list))?;
        self.0.retry(now)
    }

    fn next_turn(&mut self, messages: &mut Vec<Value>, now: Duration) -> Result<bool> {
        self.0.advance_to(now)?;
        let end =
            as_transcript(messages, |list| Format::OpenAiChat.end_run(&self.0.mailbox, list))?;
        self.0.retry(now)?;
        Ok(end.is_placed())
    }

    fn outcomes(&mut self) -> Result<Vec<Outcome>> {
        self.0.outcomes()
    }
}
