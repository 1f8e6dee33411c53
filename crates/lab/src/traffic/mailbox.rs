//! drift-guard itself. The real mailbox decides everything: this only tells it the moment.

use std::time::Duration;

use drift_guard_core::{Batch, Block, Leftovers, Policy, Site, TakeOptions, WakeIdle};

use super::agent::Mail;
use super::reach::Reach;
use super::reader::{Carried, Moment, Reader};
use super::waker::IdleWaker;
use crate::run::senders::Senders;
use crate::{Outcome, Result};

pub(super) struct DriftGuard<'a> {
    senders: Senders<'a>,
    /// Whether a run has a prompt of its own, and is not started by mail.
    has_prompts: bool,
    waker: Option<IdleWaker>,
    may_take: bool,
    reach: Reach,
}

impl DriftGuard<'_> {
    pub fn new(policy: &Policy, has_prompts: bool, has_run_before: bool) -> Result<Self> {
        let senders = Senders::new(policy)?;
        let wakes = policy.wake_idle != WakeIdle::Off;
        let waker = wakes.then(|| IdleWaker::start(&senders.mailbox)).transpose()?;
        let mut reader =
            Self { senders, has_prompts, waker, may_take: false, reach: Reach::default() };
        if has_run_before {
            reader.end_run()?;
        }
        Ok(reader)
    }

    /// How near the mail came to each limit, and how long senders were kept waiting. Ask last.
    pub fn finish(mut self) -> (Reach, Duration) {
        self.reach.was_full = self.senders.was_full;
        self.reach.was_too_large = self.senders.was_too_large;
        self.reach.met_budget |= self.senders.was_too_large;
        (self.reach, self.senders.stalled)
    }

    /// As a coding agent's hooks do, this lets only a new run end a row of wakes.
    fn end_run(&mut self) -> Result<Option<Batch>> {
        let options = TakeOptions::new().reported(false).keeping_wake_count();
        let (left, batch) = match self.senders.mailbox.end_run_with(&options)? {
            Leftovers::Held(count) => (count, None),
            Leftovers::Returned(messages) => (messages.len(), None),
            Leftovers::Wake(batch) => (batch.len(), Some(batch)),
            _ => (0, None),
        };
        self.reach.had_leftovers |= left > 0;
        Ok(batch)
    }

    fn claim_idle_wake(&mut self) -> Result<bool> {
        self.waker.as_mut().map_or(Ok(false), |waker| waker.claim(&self.senders))
    }

    fn batch_at(&mut self, moment: Moment) -> Result<Option<Batch>> {
        let options = TakeOptions::new().reported(moment == Moment::Start && self.has_prompts);
        let options = match moment {
            Moment::Tools => options,
            Moment::Start => {
                self.waker.iter_mut().for_each(IdleWaker::ask_anew);
                self.senders.mailbox.reset_wakes()?;
                options.without_tool_result()
            }
            Moment::End => return self.end_run(),
            _ => options.without_tool_result(),
        };
        Ok(self.senders.mailbox.take_with(&options)?)
    }

    fn read(&mut self, batch: Batch) -> Result<Carried> {
        let messages = batch.entries().map(|entry| self.senders.note_taken(entry.seq)).collect();
        let newline = |block: &Block| usize::from(block.site == Site::ToolResultAppendix);
        let bytes = batch.blocks().iter().map(|block| newline(block) + block.text.len()).sum();
        self.reach.note_batch(bytes, batch.waiting() + usize::from(self.senders.any_waits()));
        batch.commit()?;
        Ok(Carried { messages, bytes })
    }
}

impl<'a> Reader<'a> for DriftGuard<'a> {
    fn arrive(&mut self, mail: &'a Mail) -> Result<()> {
        self.may_take = true;
        self.reach.note_sent(&mail.message);
        self.senders.send(mail.at, &mail.message)
    }

    fn may_take(&self) -> bool {
        self.may_take
    }

    fn take(&mut self, moment: Moment, now: Duration) -> Result<Option<Carried>> {
        if moment == Moment::Thinking {
            return Ok(None);
        }
        self.senders.advance_to(now)?;
        if moment == Moment::Idle && !self.claim_idle_wake()? {
            return Ok(None);
        }
        let batch = self.batch_at(moment)?;
        if matches!(moment, Moment::Start | Moment::Tools) {
            self.may_take = batch.is_some() || self.senders.any_waits();
        }
        let carried = batch.map(|batch| self.read(batch)).transpose()?;
        self.senders.retry(now)?;
        Ok(carried)
    }

    fn is_empty(&self) -> Result<bool> {
        Ok(!self.senders.any_waits() && self.senders.mailbox.is_idle(&TakeOptions::new())?)
    }

    fn outcomes(&mut self) -> Result<Vec<Outcome>> {
        self.senders.outcomes()
    }
}
