//! Which messages make the next batch.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use super::Txn;
use crate::receipt::Claim;
use crate::render::{Frame, MAX_EVICTIONS_TOLD, frame_bytes};
use crate::store::{Flight, Load, Pick, Slot, StoreResult};
use crate::{Entry, Eviction, Fate, Kind, Leftover, Message, Overflow, Site, TakeOptions};

/// A batch, and all that is needed to render it.
#[derive(Debug)]
pub(crate) struct Taken {
    pub claim: Claim,
    /// Each lane's in their order, and the lanes in the order of their turns.
    pub entries: Arc<[Entry]>,
    pub site: Site,
    pub tag: Option<String>,
    pub waiting: usize,
    pub evicted: u64,
}

pub(crate) enum Ending {
    Held(usize),
    Returned(Vec<Message>),
    Wake(Taken),
}

/// The bytes of the blocks so far.
#[derive(Clone)]
struct Budget<'a> {
    options: &'a TakeOptions,
    site: Site,
    tag: Option<&'a str>,
    limit: usize,
    entries: usize,
    frames: usize,
    /// The sites that have a block, a bit each.
    opened: u8,
}

impl Budget<'_> {
    /// Adds `message` if it fits beside notices of that size.
    #[inline]
    fn admit(&mut self, message: &Message, waiting: usize, evicted: u64) -> bool {
        let site = self.options.place(self.site, message.kind());
        let opened = self.opened | 1 << site as u8;
        let entries = self.entries + self.options.entry_bytes(site, message);
        // The last measure of the frames is an upper bound, since fewer wait with each message.
        let mut frames = self.frames;
        if opened != self.opened || entries + frames > self.limit {
            frames = self.frames_of(opened, waiting, evicted);
        }
        let fits = entries + frames <= self.limit;
        if fits {
            (self.entries, self.frames, self.opened) = (entries, frames, opened);
        }
        fits
    }

    /// Whether a block with no message fits. If not, the model could not be told of an eviction.
    fn holds_notices(&self, waiting: usize, evicted: u64) -> bool {
        let site = self.options.place(self.site, Kind::Peer);
        self.frames_of(1 << site as u8, waiting, evicted) <= self.limit
    }

    fn frames_of(&self, opened: u8, mut waiting: usize, mut evicted: u64) -> usize {
        let sites = Site::REAL.into_iter().filter(|&site| opened & 1 << site as u8 != 0);
        sites
            .map(|site| {
                let (waiting, evicted) =
                    (std::mem::take(&mut waiting), std::mem::take(&mut evicted));
                frame_bytes(
                    self.options.wording(),
                    &Frame { site, tag: self.tag, waiting, evicted },
                )
            })
            .sum()
    }
}

impl Txn<'_> {
    pub fn take(&mut self, options: &TakeOptions) -> StoreResult<Option<Taken>> {
        self.resume(options.holder.as_deref())?;
        self.lend(options)
    }

    /// Makes the next batch, in a mailbox that has caught up.
    fn lend(&mut self, options: &TakeOptions) -> StoreResult<Option<Taken>> {
        if self.head.flight.is_some() || !self.head.has_work() {
            return Ok(None);
        }
        let until = self.now()?.plus(self.head.policy.lease);
        let (tag, policy) = (self.head.shown_tag(), &self.head.policy);
        let site = options.site.unwrap_or(policy.site);
        let limit = options.budget.unwrap_or(usize::MAX).min(policy.boundary_bytes);
        let mut budget =
            Budget { options, site, tag: tag.as_deref(), limit, entries: 0, frames: 0, opened: 0 };

        let chosen = match self.choose_all(budget.clone()) {
            Some(all) => all,
            None => self.choose_in_order(&mut budget)?,
        };

        let (waiting, evicted) = (self.head.pending.messages, self.evictions_to_tell());
        if chosen.is_empty() && (evicted == 0 || !budget.holds_notices(waiting, evicted)) {
            return Ok(None);
        }
        let mut load = Load::default();
        for entry in &chosen {
            load = load + Load::of(&entry.message);
            self.note(entry.seq, Fate::InFlight);
        }
        self.head.batches += 1;
        let batch = self.head.batches;
        let holder = options.holder.as_deref().map(Box::from);
        self.head.flight = Some(Flight { batch, until, load, holder });
        // Whoever waits must now also watch for the end of the lease.
        (self.effects.mail, self.effects.room) = (true, true);
        let entries = Arc::<[Entry]>::from(chosen);
        self.ledger.set_flight(Some(entries.clone()))?;
        let evictions_told = self.head.evictions_told + evicted;
        let claim = Claim { epoch: self.head.epoch, batch, evictions_told, wake: false };
        Ok(Some(Taken { claim, entries, site, tag, waiting, evicted }))
    }

    /// The usual case, which needs no order: everything fits, even beside the longest notice.
    fn choose_all(&mut self, mut budget: Budget<'_>) -> Option<Vec<Entry>> {
        let (unfiled, evicted) = (self.ledger.unfiled(), self.evictions_to_tell());
        let waiting = unfiled.len().checked_sub(1)?;
        let fits = budget.options.surely_fits(self.head.pending, budget.limit)
            || unfiled.iter().all(|entry| budget.admit(&entry.message, waiting, evicted));
        fits.then(|| {
            (self.head.pending, self.head.urgent, self.head.expiring) = Default::default();
            self.ledger.remove_unfiled()
        })
    }

    fn choose_in_order(&mut self, budget: &mut Budget<'_>) -> StoreResult<Vec<Entry>> {
        let mut chosen = Vec::with_capacity(self.head.pending.messages.min(64));
        // The renderer is the user's code; if it panics, what was chosen must not go with it.
        match catch_unwind(AssertUnwindSafe(|| self.fill(budget, &mut chosen))) {
            Ok(result) => result.map(|()| chosen),
            Err(panic) => {
                self.restore(chosen)?;
                resume_unwind(panic)
            }
        }
    }

    /// Stops at the first message that does not fit, which keeps its turn for the next boundary.
    fn fill(&mut self, budget: &mut Budget<'_>, chosen: &mut Vec<Entry>) -> StoreResult<()> {
        let in_turns = self.head.policy.overflow == Overflow::Fair;
        while let Some(slot) = self.next_up(in_turns)? {
            let (waiting, evicted) =
                (self.head.pending.messages.saturating_sub(1), self.evictions_to_tell());
            let message = &self.ledger.get(slot)?.message;
            let urgent = message.is_urgent();
            if budget.admit(message, waiting, evicted) {
                if in_turns {
                    self.ledger.rotate(urgent)?;
                }
                chosen.push(self.remove(slot)?);
            } else if chosen.is_empty() && budget.holds_notices(waiting, evicted + 1) {
                self.discard(slot, Fate::Evicted(Eviction::TooLarge))?;
            } else {
                break;
            }
        }
        Ok(())
    }

    fn next_up(&mut self, in_turns: bool) -> StoreResult<Option<Slot>> {
        let urgent = self.head.urgent > 0;
        let pick = if in_turns { Pick::InTurn { urgent } } else { Pick::Oldest { urgent } };
        self.find_if(self.head.pending.messages > 0, pick)
    }

    fn evictions_to_tell(&self) -> u64 {
        self.head.evictions_untold().min(MAX_EVICTIONS_TOLD)
    }

    /// Catches up, and calls back the batch that `holder` left unsettled.
    fn resume(&mut self, holder: Option<&str>) -> StoreResult<()> {
        if holder.is_some()
            && self.head.flight.as_ref().is_some_and(|flight| flight.holder.as_deref() == holder)
        {
            self.recall_flight()?;
        }
        self.catch_up()
    }

    pub fn end_run(&mut self, options: &TakeOptions) -> StoreResult<Ending> {
        self.resume(options.holder.as_deref())?;
        let policy = &self.head.policy;
        let leftover = policy.leftover;
        if leftover == Leftover::Wake
            && self.head.pending.messages > 0
            && self.head.wakes_in_a_row < policy.max_wakes
            && let Some(mut taken) = self.lend(options)?
        {
            if !taken.entries.is_empty() {
                taken.claim.wake = true;
                return Ok(Ending::Wake(taken));
            }
            // A notice alone is not worth a model call.
            self.recall_flight()?;
        }
        if !options.keeps_wake_count {
            self.head.wakes_in_a_row = 0;
        }
        Ok(match leftover {
            Leftover::Return => Ending::Returned(self.return_pending()?),
            Leftover::Hold | Leftover::Wake => Ending::Held(self.head.pending.messages),
        })
    }
}
