//! The process that wakes an idle coding agent, under `wake_idle`.

use drift_guard_core::{Fate, Kind, Mailbox, Message, Presence, Seq, Waker};

use crate::Result;
use crate::run::senders::Senders;

/// To answer whether a wake is due, the mailbox reads all its pending mail. So that a flood does not
/// cost that for each message, a no stands until mail of another sort is queued.
pub(super) struct IdleWaker {
    waker: Waker,
    /// How many messages had been queued at the last no.
    refused_at: Option<usize>,
    /// Whether that no was given while plain mail was pending.
    covers_plain_mail: bool,
}

impl IdleWaker {
    pub fn start(mailbox: &Mailbox) -> Result<Self> {
        let waker = Waker { pid: 0, instance: String::new(), has_fired: false, error: None };
        let mut agent = Presence::new("compare", 0);
        (agent.busy, agent.waker) = (Some(false), Some(waker.clone()));
        mailbox.update_presence(|_| Some(agent.clone()))?;
        Ok(Self { waker, refused_at: None, covers_plain_mail: false })
    }

    /// A run has begun, after which the mailbox may answer otherwise.
    pub fn ask_anew(&mut self) {
        (self.refused_at, self.covers_plain_mail) = (None, false);
    }

    /// Whether the mailbox wants the agent woken. If so, it has counted the wake.
    pub fn claim(&mut self, senders: &Senders<'_>) -> Result<bool> {
        let (queued, mailbox) = (senders.queued_since(0).len(), &senders.mailbox);
        let is_covered = |message| self.covers_plain_mail && is_plain(message);
        if self
            .refused_at
            .replace(queued)
            .is_some_and(|at| senders.queued_since(at).all(is_covered))
        {
            return Ok(false);
        }
        if mailbox.claim_idle_wake(&self.waker)?.is_some() {
            *self = Self::start(mailbox)?;
            return Ok(true);
        }
        self.covers_plain_mail = senders.queued_since(0).next_back().is_some_and(is_plain)
            && mailbox.fate(Seq(queued as u64))? == Some(Fate::Pending);
        Ok(false)
    }
}

fn is_plain(message: &Message) -> bool {
    let is_part_of_a_talk = message.is_question() || message.answers().is_some();
    message.kind() != Kind::User && !message.is_urgent() && !is_part_of_a_talk
}
