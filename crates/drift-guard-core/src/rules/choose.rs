//! Which messages make the next batch.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::Duration;

use super::budget::{Budget, Notices, Opened, Used};
use super::files::images_fit;
use super::hand_back::Lent;
use super::{Txn, Word};
use crate::receipt::Claim;
use crate::render::MAX_EVICTIONS_TOLD;
use crate::store::{Class, Flight, Load, Reach, StoreResult, TooLarge, Topics};
use crate::take_options::Returns;
use crate::{
    Entry, Eviction, Fate, Image, Leftover, LookAlikes, Message, RealBlocks, Site, TakeOptions,
    UserMail,
};

/// A batch, and all that is needed to render it.
#[derive(Debug)]
pub(crate) struct Taken {
    pub claim: Claim,
    /// Each lane's in their order, and the lanes in the order of their turns.
    pub entries: Arc<[Entry]>,
    pub site: Site,
    pub tag: Option<String>,
    pub reach: Reach,
    pub waiting: usize,
    pub evicted: u64,
    pub too_large: Option<Box<TooLarge>>,
    pub images: Vec<Image>,
    pub marks: Opened,
    pub lease: Duration,
    /// Whether the user's mail is bare words, where it can be.
    pub is_bare: bool,
}

pub(crate) enum Ending {
    Held(usize),
    Returned(Vec<Message>),
    Lent(Lent),
    Wake(Box<Taken>),
}

impl Txn<'_> {
    pub fn take(&mut self, options: &TakeOptions) -> StoreResult<Option<Taken>> {
        self.catch_up_for(options.holder.as_deref())?;
        self.meet_taker(options);
        if options.begins_run {
            self.head.note_prompt();
        }
        self.lend(options)
    }

    /// Notes what a taker says of its runtime and of this boundary, whether or not there is mail.
    pub fn meet_taker(&mut self, options: &TakeOptions) {
        self.head.reader_limit = options.lasting_budget;
        if options.at_prompt && !self.head.is_woken() {
            self.head.hops_read = 0;
        }
    }

    /// Makes the next batch, in a mailbox that has caught up.
    fn lend(&mut self, options: &TakeOptions) -> StoreResult<Option<Taken>> {
        // A taker that does not report refusals could never end a trial, and so is outside it.
        let most = if options.reported { self.head.most_messages_a_request() } else { usize::MAX };
        let notice_will_do = most == 0 && options.needs_block;
        if self.head.flight.is_some() || !self.head.has_work() || (most == 0 && !notice_will_do) {
            return Ok(None);
        }
        self.head.passed_over = None;
        let site = match options.site {
            None if most == 1 => self.site_on_trial()?,
            site => site,
        };
        let (now, tag, policy) = (self.now()?, self.head.shown_tag(), &self.head.policy);
        let site = site.unwrap_or(policy.site);
        let limit = options.budget.unwrap_or(usize::MAX).min(policy.boundary_bytes);
        let (runs, max_hops, used) = (self.head.runs, policy.max_hops, Used::default());
        let reach = options.reach.as_ref().unwrap_or(&self.outside.reach).clone();
        let mut budget =
            Budget { options, site, tag: tag.as_deref(), reach, limit, runs, now, max_hops, used };

        let chosen = self.choose(&mut budget, most)?;
        let notices @ Notices { waiting, evicted } = self.notices(0);
        let has_notice = evicted > 0 || notice_will_do;
        if chosen.is_empty() && (!has_notice || !budget.holds_notices(notices)) {
            return Ok(None);
        }
        // A plain take's notice keeps the wording that its callers know.
        let names_losses = options.reported || options.lasting_budget.is_some();
        let too_large = if names_losses { self.name_too_large(&budget, notices)? } else { None };
        let images = self.images_of(&chosen)?;
        let (marks, reach, lease) = (budget.used.opened, budget.reach, self.head.policy.lease);
        self.head.batches += 1;
        let (batch, holder) = (self.head.batches, options.holder.as_deref());
        let entries = self.put_in_flight(batch, chosen, holder, options.reported)?;
        let evictions_told = self.head.evictions_told + evicted;
        let claim = Claim { epoch: self.head.epoch, batch, evictions_told, wake: false };
        let is_bare = self.head.policy.user_mail == UserMail::Bare && !options.never_bare;
        let taken = Taken {
            claim,
            entries,
            site,
            tag,
            reach,
            waiting,
            evicted,
            too_large,
            images,
            marks,
            lease,
            is_bare,
        };
        if self.head.policy.look_alikes == LookAlikes::Remove && !options.is_put_back {
            RealBlocks::add_to(self.head, &taken.blocks(options));
        }
        Ok(Some(taken))
    }

    /// The message that was too large, if there is room to name it, and to say where it can be read.
    fn name_too_large(
        &mut self,
        budget: &Budget<'_>,
        notices: Notices,
    ) -> StoreResult<Option<Box<TooLarge>>> {
        let Some(named) = self.head.too_large.clone() else { return Ok(None) };
        // No tool or command reaches a mailbox in memory.
        let is_kept = self.shared && self.ledger.kept(named.seq)?.is_some();
        let kept_in = is_kept.then(|| self.name.to_owned());
        let located = Box::new(TooLarge { kept_in, ..(*named).clone() });
        Ok([located, named].into_iter().find(|it| budget.holds_name_of(it, notices)))
    }

    pub(super) fn put_in_flight(
        &mut self,
        batch: u64,
        entries: Vec<Entry>,
        holder: Option<&str>,
        may_be_read: bool,
    ) -> StoreResult<Arc<[Entry]>> {
        self.head.note_read(&entries);
        let mut load = Load::default();
        for entry in &entries {
            load = load + Load::of(&entry.message);
            self.note(entry, Fate::InFlight)?;
        }
        let (until, holder) = (self.now()?.plus(self.head.policy.lease), holder.map(Box::from));
        let (while_reader_lives, before_guards) = (false, false);
        self.head.flight = Some(Flight {
            batch,
            until,
            load,
            holder,
            may_be_read,
            while_reader_lives,
            before_guards,
        });
        // Whoever waits must now also watch for the end of the lease.
        self.wake(Topics::MAIL | Topics::ROOM);
        let entries = Arc::<[Entry]>::from(entries);
        self.ledger.set_flight(Some(entries.clone())).map(|()| entries)
    }

    /// Another site for the next message, if the provider has refused it at its own.
    fn site_on_trial(&mut self) -> StoreResult<Option<Site>> {
        let Some(slot) = self.next_up(&[])? else { return Ok(None) };
        let seq = self.ledger.get(slot)?.seq;
        Ok(self.head.trial.as_ref().and_then(|trial| trial.other_site(seq)))
    }

    fn choose(&mut self, budget: &mut Budget<'_>, most: usize) -> StoreResult<Vec<Entry>> {
        let mut chosen = Vec::with_capacity(self.head.pending.messages.min(64));
        // The renderer is the user's code; if it panics, what was chosen must not go with it.
        match catch_unwind(AssertUnwindSafe(|| self.fill(budget, &mut chosen, most))) {
            Ok(result) => result.map(|()| chosen),
            Err(panic) => {
                self.restore(chosen)?;
                resume_unwind(panic)
            }
        }
    }

    /// Stops at the first message that does not fit, which keeps its turn for the next boundary.
    fn fill(
        &mut self,
        budget: &mut Budget<'_>,
        chosen: &mut Vec<Entry>,
        mut most: usize,
    ) -> StoreResult<()> {
        while chosen.len() < most
            && let Some(slot) = self.next_up(chosen)?
        {
            let notices = self.notices(1);
            let entry = self.ledger.get(slot)?;
            let (class, mut shortened) = (Class::of(entry), None);
            let mut fits = images_fit(chosen, entry) && budget.admit(entry, notices);
            if !fits && chosen.is_empty() {
                (fits, shortened) = budget.admit_alone(entry, notices);
                most = if fits { 1 } else { most };
            }
            let one_more_evicted = Notices { evicted: notices.evicted + 1, ..notices };
            if fits {
                if self.senders_take_turns() {
                    self.ledger.rotate(class)?;
                }
                let entry = self.remove(slot)?;
                chosen.push(shortened.unwrap_or(entry));
            } else if chosen.is_empty() && budget.holds_notices(one_more_evicted) {
                let Entry { seq, message, .. } =
                    self.discard(slot, Fate::Evicted(Eviction::TooLarge))?;
                let (sender, kind, eviction) =
                    (message.sender().into(), message.kind(), self.head.counters.evicted);
                self.head.too_large =
                    Some(Box::new(TooLarge { seq, sender, kind, eviction, kept_in: None }));
            } else {
                break;
            }
        }
        Ok(())
    }

    /// The notices once `leaving` more messages are in the batch.
    fn notices(&self, leaving: usize) -> Notices {
        Notices {
            waiting: self.head.pending.messages.saturating_sub(leaving),
            evicted: self.head.evictions_untold().min(MAX_EVICTIONS_TOLD),
        }
    }

    /// Catches up, and calls back the batch that `holder` left unsettled.
    pub(super) fn catch_up_for(&mut self, holder: Option<&str>) -> StoreResult<()> {
        if holder.is_some()
            && self.head.flight.as_ref().is_some_and(|flight| flight.holder.as_deref() == holder)
        {
            self.recall_flight(Word::None)?;
        }
        self.catch_up()
    }

    fn may_wake(&self) -> bool {
        let policy = &self.head.policy;
        policy.leftover == Leftover::Wake
            && self.head.pending.messages > 0
            && self.head.wakes_in_a_row < policy.max_wakes
    }

    pub fn claim_wake(&mut self) -> StoreResult<bool> {
        self.catch_up()?;
        let wakes = self.may_wake() && self.mail_is_ready();
        match wakes {
            true => self.head.count_wake(),
            false => self.head.wakes_in_a_row = 0,
        }
        Ok(wakes)
    }

    pub fn end_run(&mut self, options: &TakeOptions) -> StoreResult<Ending> {
        self.catch_up_for(options.holder.as_deref())?;
        if !options.never_wakes
            && self.may_wake()
            && let Some(mut taken) = self.lend(options)?
        {
            if !taken.entries.is_empty() {
                taken.claim.wake = true;
                return Ok(Ending::Wake(Box::new(taken)));
            }
            // A notice alone is not worth a model call.
            self.release(taken.claim)?;
        }
        // A run that cannot be extended may itself be a wake, which its host counts.
        if !options.keeps_wake_count && !options.never_wakes {
            self.head.wakes_in_a_row = 0;
        }
        if options.reported {
            self.head.note_end_of_run();
        }
        Ok(match (self.head.policy.leftover, options.returns) {
            (Leftover::Return, Returns::AtOnce) => Ending::Returned(self.return_pending()?),
            (Leftover::Return, Returns::OnLoan) => Ending::Lent(self.lend_pending()?),
            _ => Ending::Held(self.head.pending.messages),
        })
    }
}
