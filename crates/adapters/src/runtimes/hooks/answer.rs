//! One run of a hook, as moments of the life cycle: it settles the block of an earlier event, and
//! then takes the mail for this one.

use std::sync::Arc;

use drift_guard_core::store::Reach;
use drift_guard_core::{Entry, Mailbox, TakeOptions};
use drift_guard_system::{has_ended, this_process};
use serde_json::Value;

use super::event::Event;
use super::evidence::{Handover, Verdict};
use super::files::{Files, Named};
use super::moment::Moment;
use super::notes::Notes;
use super::protocol::text_of;
use crate::{At, Boundary, BoundaryHook, Delivery, Error, Failure, Outcome, Result};

/// A hook's output, which has mail in it.
#[derive(Debug)]
pub struct Answer {
    /// What to write to stdout.
    pub output: Value,
    files: Option<Named>,
    delivery: Delivery,
    /// `None` for an event of no session, after which no other will come.
    handover: Option<Handover>,
}

impl Answer {
    /// The messages in it.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        (0..self.delivery.blocks().len()).flat_map(|index| self.delivery.entries(index))
    }

    /// Leaves the mail in flight until a later event shows what became of it, and saves the files
    /// that it names. Returns why one is not saved; the block has another way to get it.
    pub fn written(mut self) -> Result<Option<String>> {
        match &self.handover {
            Some(note) => self.delivery.park(serde_json::to_string(note).map_err(Error::Json)?)?,
            None => self.delivery.answered(),
        }
        let mailbox = self.delivery.mailbox();
        mailbox.flush()?;
        // Last, so that a file which outlasts the hook's time limit does not hold up the mail.
        Ok(self.files.and_then(|files| files.save(mailbox).err()))
    }

    /// Returns the mail to its mailbox.
    pub fn not_written(mut self) -> Result<()> {
        self.delivery.failed(Failure::Unread);
        Ok(self.delivery.mailbox().flush()?)
    }
}

/// What an event shows of the block that was handed over before it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Earlier {
    /// It has been read, or there was none.
    Settled,
    Open,
    Returned,
}

impl Event {
    /// Tells the mailbox what this event shows, and takes the mail that can go with it.
    ///
    /// `command` is how the agent's shell runs drift-guard on this mailbox's store.
    pub fn answer(
        &self,
        mailbox: &Mailbox,
        command: impl FnOnce() -> Option<String>,
    ) -> Result<Option<Answer>> {
        // This look also tells the mailbox the agent's cap.
        let options = self.agent.options(Boundary::AfterTools, TakeOptions::new());
        match self.moment {
            // The commonest event by far, and each look at a store may be a round trip.
            Moment::AfterTools if mailbox.is_idle(&options)? => return Ok(None),
            Moment::Start { .. } => _ = mailbox.is_idle(&options)?,
            Moment::End => Files::of(self, mailbox).iter().for_each(Files::remove_old),
            _ => {}
        }
        let earlier = self.settle(mailbox)?;
        // After settling, which counts a wake that the user interrupted.
        if self.is_users_prompt() {
            mailbox.reset_wakes()?;
        }
        let answer = match earlier {
            Earlier::Open if self.is_users_prompt() => mailbox.user_spoke().map(|()| None)?,
            Earlier::Open => None,
            _ if self.moment == Moment::Report => None,
            earlier => self.take(mailbox, earlier, command())?,
        };
        if answer.is_none() {
            mailbox.flush()?;
        }
        Ok(answer)
    }

    fn settle(&self, mailbox: &Mailbox) -> Result<Earlier> {
        if self.session().is_none() {
            return Ok(Earlier::Settled);
        }
        let mut delivery = Delivery::new(mailbox.clone()).deferring();
        if !self.agent.reports_requests {
            // The agent may keep the block in its history although no model has answered it.
            delivery = delivery.marking_every_return();
        }
        let Some(note) = delivery.unpark()? else {
            // An agent kills its hook on Esc, or when another hook blocks the prompt.
            mailbox.recall_abandoned(has_ended)?;
            if self.follows_an_answer() {
                delivery.answered();
            } else if let Some(error) = self.reported_error() {
                delivery.failed(Failure::of_status(error.status, &error.message));
            }
            return Ok(Earlier::Settled);
        };
        let verdict = match serde_json::from_str::<Handover>(&note) {
            Ok(handover) => handover.judge(self, &text_of(delivery.blocks())),
            Err(_) => Verdict::Unanswered(None),
        };
        Ok(match verdict {
            Verdict::Open => Earlier::Open,
            Verdict::Read => {
                delivery.answered();
                Earlier::Settled
            }
            Verdict::Unanswered(error) => {
                let failure = error.map(|error| Failure::of_status(error.status, &error.message));
                delivery.failed(failure.unwrap_or(Failure::InDoubt));
                Earlier::Returned
            }
        })
    }

    fn take(
        &self,
        mailbox: &Mailbox,
        earlier: Earlier,
        command: Option<String>,
    ) -> Result<Option<Answer>> {
        // Codex compacts between a hook and its request, and takes text again here.
        let lost_to_compaction = earlier == Earlier::Returned && self.starts_from("compact");
        let boundary = if lost_to_compaction {
            Boundary::Prompt
        } else {
            self.agent.boundary_at(self.moment, &self.fields)
        };
        // A hook has nobody to return mail to, and may run twice for one stop.
        let options = TakeOptions::new().without_return().keeping_wake_count();
        let options = this_process().into_iter().fold(options, TakeOptions::holder);
        let files = Files::of(self, mailbox);
        let notes = Notes {
            command,
            files: files.clone(),
            boundary_bytes: mailbox.status()?.policy.boundary_bytes,
        };
        // `notes` puts the agent's own command in place of the plain one.
        let options = options.reach(Reach::Plain);
        let options = self.agent.options(boundary, options).renderer(Arc::new(notes));
        let mut delivery = Delivery::new(mailbox.clone()).options(options).deferring();
        let outcome = match boundary {
            Boundary::AfterTools => delivery.take(At::Tools)?,
            Boundary::Prompt if self.is_users_prompt() => delivery.take(At::Prompt)?,
            Boundary::Prompt if self.is_idle_wake() => delivery.take(At::Answer)?,
            Boundary::Prompt => delivery.take(At::NoResult)?,
            // A wake that is never answered is never counted, so it must not be tried again.
            Boundary::End if earlier == Earlier::Settled && !self.is_final() => delivery.end()?,
            _ => {
                if self.starts_from("clear") {
                    delivery.reset();
                } else if matches!(self.moment, Moment::Stop | Moment::End) {
                    delivery.stop();
                }
                return Ok(None);
            }
        };
        let blocks = match outcome {
            Outcome::Placed { blocks, .. } => blocks,
            Outcome::StoreDown(error) => return Err(Error::Mailbox(error.into())),
            _ => return Ok(None),
        };
        let Some(output) = self.agent.output(&self.fields, boundary, &blocks) else {
            delivery.failed(Failure::Unread);
            return Ok(None);
        };
        let handover = self.session().map(|_| Handover::at(self));
        let files = files.map(|files| files.named_in(&delivery));
        Ok(Some(Answer { output, files, delivery, handover }))
    }
}

/// Settles the last block of a subagent that has ended, and so will send no more events.
pub fn settle_after_end(mailbox: &Mailbox) -> Result<()> {
    let mut delivery = Delivery::new(mailbox.clone()).deferring();
    let Some(note) = delivery.unpark()? else { return Ok(mailbox.recall_abandoned(has_ended)?) };
    let block = text_of(delivery.blocks());
    if serde_json::from_str::<Handover>(&note).is_ok_and(|it| it.was_answered(&block)) {
        delivery.answered();
    } else {
        delivery.failed(Failure::InDoubt);
    }
    Ok(mailbox.flush()?)
}
