//! Every decision about mail, written once for all stores.
//!
//! The rules hold no lock, read no clock of their own and do no I/O. They see a mailbox through a
//! [`Ledger`], and report what happened as values for the caller to act on.

mod admit;
mod amend;
mod answer;
mod append;
mod budget;
mod choose;
mod files;
mod hand_back;
mod history;
mod inspect;
mod line;
mod log;
mod put_back;
mod report;
mod room;
mod settle;
mod upkeep;
mod wake_idle;
mod worker;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use admit::{Attempt, Patience};
pub(crate) use choose::{Ending, Taken};
pub(crate) use hand_back::Lent;

use crate::store::{Finished, Head, Ledger, News, Pick, Reach, Slot, StoreResult, Topics};
use crate::{Clock, Entry, Fate, Presence, Seq, StoreError, StoreErrorKind, Timestamp};

/// How long a coding agent counts as live without a sign, if there is no way to ask.
const UNSEEN_LIMIT: Duration = Duration::from_secs(3600);

/// What the rules may ask of the world outside the mailbox.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outside {
    pub clock: Option<Arc<dyn Clock>>,
    pub is_live: Option<fn(&Presence) -> bool>,
    pub reach: Reach,
}

/// What a transaction did, for use once it has been saved.
#[derive(Debug, Default)]
pub(crate) struct Effects {
    /// Who should look again, and the changes of fate: all of them, or only the losses.
    pub news: News,
    pub wants_every_event: bool,
    /// The ledger changed in a way that the head may not show.
    pub wrote: bool,
    pub erase: bool,
    /// Even a transaction that only looks is saved.
    pub must_save: bool,
}

/// What the borrower of mail that comes back has said.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Word {
    /// Nothing, so it may have used the mail.
    None,
    Given,
}

/// One transaction on one mailbox.
pub(crate) struct Txn<'a> {
    pub head: &'a mut Head,
    pub effects: &'a mut Effects,
    /// Whether the mailbox was there before this transaction.
    pub exists: bool,
    /// The mailbox's name.
    name: &'a str,
    ledger: &'a mut dyn Ledger,
    outside: &'a Outside,
    now: Option<Timestamp>,
    /// Whether the ledger is a store's, which may run the transaction again.
    shared: bool,
}

impl<'a> Txn<'a> {
    pub fn new(
        name: &'a str,
        head: &'a mut Head,
        ledger: &'a mut dyn Ledger,
        effects: &'a mut Effects,
        outside: &'a Outside,
        shared: bool,
    ) -> Self {
        Self { head, effects, exists: true, name, ledger, outside, now: None, shared }
    }

    /// One time for the whole transaction, asked for only if it is needed.
    pub fn now(&mut self) -> StoreResult<Timestamp> {
        let now = match (self.now, &self.outside.clock) {
            (Some(now), _) => now,
            (None, Some(clock)) => clock.now(),
            (None, None) => self.ledger.now()?,
        };
        Ok(*self.now.insert(now))
    }

    /// Applies the passing of time: the ends of leases, then times to live.
    pub fn catch_up(&mut self) -> StoreResult<()> {
        if self.head.holds_mail() || self.head.worker.is_some() {
            self.mend_clock()?;
        }
        if let Some(until) = self.head.flight.as_ref().map(|flight| flight.until)
            && until <= self.now()?
            && !self.reader_keeps_flight()?
        {
            self.recall_flight(Word::None)?;
        }
        for loan in self.head.returns.clone() {
            if loan.until <= self.now()? {
                self.recall_return(loan.number, Word::None)?;
            }
        }
        self.expire()
    }

    /// A coding agent's hooks cannot renew a lease: nothing of ours runs between two events.
    fn reader_keeps_flight(&mut self) -> StoreResult<bool> {
        Ok(self.head.flight.as_ref().is_some_and(|flight| flight.while_reader_lives)
            && self.reader_is_live()?)
    }

    fn reader_is_live(&mut self) -> StoreResult<bool> {
        let now = self.now()?;
        let is_live = |agent: &Presence| match self.outside.is_live {
            Some(is_live) => is_live(agent),
            None => !agent.left && now.since(agent.last_seen) < UNSEEN_LIMIT,
        };
        Ok(self.head.presence.as_deref().is_some_and(is_live))
    }

    fn expire(&mut self) -> StoreResult<()> {
        while let Some((slot, at)) = self.next_expiry()?
            && at <= self.now()?
        {
            self.discard(slot, Fate::Expired)?;
        }
        Ok(())
    }

    fn next_expiry(&mut self) -> StoreResult<Option<(Slot, Timestamp)>> {
        if self.head.expiring == 0 {
            return Ok(None);
        }
        let Some(slot) = self.ledger.find(Pick::NextToExpire)? else { return Ok(None) };
        Ok(self.ledger.get(slot)?.expires_at.map(|at| (slot, at)))
    }

    /// Has those who wait for any of `topics` look again.
    pub fn wake(&mut self, topics: Topics) {
        self.effects.news.topics |= topics;
    }

    /// Counts an entry that is about to become pending.
    fn count_in(&mut self, entry: &Entry) -> StoreResult<()> {
        self.head.count_in(entry);
        self.wake(Topics::MAIL);
        self.note(entry, Fate::Pending).map(drop)
    }

    fn remove(&mut self, slot: Slot) -> StoreResult<Entry> {
        let entry = self.ledger.remove(slot)?;
        self.head.count_out(&entry);
        Ok(entry)
    }

    fn discard(&mut self, slot: Slot, fate: Fate) -> StoreResult<Entry> {
        let entry = self.remove(slot)?;
        self.finish(&entry, fate)?;
        Ok(entry)
    }

    /// Gives a final fate to an entry that is no longer pending or in flight.
    fn finish(&mut self, entry: &Entry, fate: Fate) -> StoreResult<()> {
        let counters = &mut self.head.counters;
        let (counter, keeps_id) = match fate {
            Fate::Delivered => (&mut counters.delivered, true),
            // A retry of stale news must not supersede the fresh news in its turn.
            Fate::Superseded => (&mut counters.superseded, true),
            // Nor must a retry bring back what was taken back.
            Fate::Cancelled => (&mut counters.cancelled, true),
            Fate::Evicted(_) => (&mut counters.evicted, false),
            Fate::Expired => (&mut counters.expired, false),
            Fate::Returned => (&mut counters.returned, false),
            Fate::Undeliverable => (&mut counters.undeliverable, false),
            Fate::Pending | Fate::InFlight => unreachable!("{fate} is not final"),
        };
        *counter += 1;
        self.head.trial.take_if(|trial| trial.dismiss(entry.seq));
        if entry.message.is_question() {
            let now = self.now()?;
            self.head.open_questions.note_finished(entry.seq, fate, now);
        }
        let id = entry.message.id();
        if let Some(id) = id.filter(|_| !keeps_id) {
            self.ledger.free_id(id, entry.seq)?;
        }
        self.wake(Topics::ROOM);
        let record = Finished::of(entry, fate, self.note(entry, fate)?, Some(self.now()?));
        if fate != Fate::Cancelled {
            self.keep_text(entry)?;
        }
        self.finish_files(entry, fate)?;
        self.ledger.remember(entry.seq, record, id.filter(|_| keeps_id), self.head.policy.history)
    }

    /// The oldest pending entry of either urgency.
    fn oldest(&mut self) -> StoreResult<Option<Slot>> {
        let ordinary = self.find_if(
            self.head.pending.messages > self.head.urgent,
            Pick::Oldest { urgent: false },
        )?;
        match (ordinary, self.find_if(self.head.urgent > 0, Pick::Oldest { urgent: true })?) {
            (Some(a), Some(b)) => {
                let seq = self.ledger.get(a)?.seq;
                Ok(Some(if seq < self.ledger.get(b)?.seq { a } else { b }))
            }
            (a, b) => Ok(a.or(b)),
        }
    }

    fn find_pending(&mut self, seq: Seq) -> StoreResult<Option<Slot>> {
        self.find_if(self.head.pending.messages > 0, Pick::Seq(seq))
    }

    fn find_if(&mut self, may_exist: bool, pick: Pick<'_>) -> StoreResult<Option<Slot>> {
        if may_exist { self.ledger.find(pick) } else { Ok(None) }
    }
}

fn inconsistent() -> StoreError {
    StoreError::new("the store is damaged: a mailbox's totals do not match its messages")
        .with_kind(StoreErrorKind::Damaged)
}
