//! The model of Hermes Agent, as in [`crate::run::hermes`]. Any mail to an idle Hermes is a prompt.

use std::time::Duration;

use super::agent::Mail;
use super::reader::{Carried, Moment, Reader};
use crate::run::hermes::{LATER_STEER_OPEN, STEER_CLOSE, STEER_OPEN};
use crate::run::truncate;
use crate::{Mode, Outcome, Result};

pub(super) struct Hermes<'a> {
    mode: Mode,
    pending: Vec<&'a str>,
    accepted: usize,
}

impl Hermes<'_> {
    pub fn new(mode: Mode) -> Self {
        Self { mode, pending: Vec::new(), accepted: 0 }
    }

    /// How many of the pending texts are whole in a tool's result once it has been cut, and its size.
    fn after_the_cut(&self) -> (usize, usize) {
        let whole = [STEER_OPEN, &self.pending.join("\n"), STEER_CLOSE].concat();
        let mut batch = [whole.clone()];
        truncate::batch(&mut batch);
        let kept = whole.bytes().zip(batch[0].bytes()).take_while(|(a, b)| a == b).count();
        let mut end = STEER_OPEN.len();
        let is_whole = |text: &&&str| {
            end += text.len() + 1;
            end - 1 <= kept
        };
        (self.pending.iter().take_while(is_whole).count(), batch[0].len())
    }
}

impl<'a> Reader<'a> for Hermes<'a> {
    fn arrive(&mut self, mail: &'a Mail) -> Result<()> {
        self.pending.push(mail.message.text().trim());
        self.accepted += 1;
        Ok(())
    }

    fn may_take(&self) -> bool {
        self.mode != Mode::Queue && !self.pending.is_empty()
    }

    fn take(&mut self, moment: Moment, _now: Duration) -> Result<Option<Carried>> {
        let frame = match (moment, self.mode) {
            _ if self.pending.is_empty() => return Ok(None),
            (Moment::Start | Moment::End | Moment::Idle, _) | (_, Mode::Interrupt) => 0,
            (Moment::Tools, Mode::HermesSteer) => STEER_OPEN.len() + STEER_CLOSE.len(),
            (Moment::Tools, Mode::LaterSteer) => LATER_STEER_OPEN.len() + STEER_CLOSE.len(),
            _ => return Ok(None),
        };
        let first = self.accepted - self.pending.len();
        let mut count = self.pending.len();
        let mut bytes = frame + self.pending.iter().map(|text| text.len() + 1).sum::<usize>() - 1;
        if (moment, self.mode) == (Moment::Tools, Mode::HermesSteer)
            && bytes > truncate::BATCH_CHARS
        {
            (count, bytes) = self.after_the_cut();
        }
        self.pending.clear();
        Ok(Some(Carried { messages: (first..first + count).collect(), bytes }))
    }

    fn is_empty(&self) -> Result<bool> {
        Ok(self.pending.is_empty())
    }

    fn outcomes(&mut self) -> Result<Vec<Outcome>> {
        Ok(vec![Outcome::Accepted; self.accepted])
    }
}
