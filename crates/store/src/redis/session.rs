//! One transaction: its runs, and its wait for a turn.

use std::time::{Duration, Instant};

use drift_guard_core::store::{Appended, Intent, Plain, StoreResult};
use drift_guard_core::{StoreError, StoreErrorKind, Timestamp};

use super::caller::{Answer, Caller, ID_BYTES, OpenInbox, State, Wish, bounds, or_empty};
use super::commit::Run;
use super::nodes::Nodes;
use crate::failure::{damaged, pause};
use crate::ledger::append::Offer;
use crate::ledger::{End, Outcome, Query, Row, Source, View};
use crate::snapshot::Snapshot;

/// Turns go to the oldest transaction, so only a mailbox in real trouble takes this long.
const LONGEST_CONTENTION: Duration = Duration::from_secs(30);
/// The agent goes before senders, unless one has waited this long.
const HEAD_START: Duration = Duration::from_secs(10);
const MAX_CACHED_BYTES: usize = 64 << 10;

/// What a transaction is for, which decides who goes first in a busy mailbox.
#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    Send(Option<Plain<'a>>),
    /// Emptying the inbox, which whoever has the turn does anyway.
    Fold,
    Other(Intent),
}

#[allow(clippy::large_enum_variant, reason = "it is matched at once, and never stored")]
pub(super) enum Start {
    Run(View),
    Appended {
        appended: Appended,
        must_fold: bool,
    },
    /// A fold has been left to another transaction.
    Needless,
}

pub(super) struct Session<'a> {
    caller: Caller<'a>,
    mailbox: &'a str,
    purpose: Purpose<'a>,
    /// The version that the current run sees; empty if the mailbox does not exist.
    seen: Vec<u8>,
    /// The inbox's last number as that run sees it. `None` if it began on the cache, and the server
    /// has yet to confirm that.
    last_seen: Option<u64>,
    run_began: Instant,
    /// Why the current run is void, if it is.
    void: Option<StoreResult<Answer>>,
}

impl<'a> Session<'a> {
    pub fn new(
        nodes: &'a Nodes,
        mailbox: &'a str,
        purpose: Purpose<'a>,
        open_inbox: Option<OpenInbox>,
    ) -> StoreResult<Self> {
        let mut caller = Caller::new(nodes, mailbox)?;
        caller.open_inbox = open_inbox;
        match purpose {
            Purpose::Send(_) => caller.is_alone = true,
            Purpose::Other(_) => caller.head_start = HEAD_START,
            Purpose::Fold => {}
        }
        if !matches!(purpose, Purpose::Send(Some(_)) | Purpose::Other(Intent::Read)) {
            caller.wish = Wish::TurnIfBusy;
        }
        let (seen, run_began) = (Vec::new(), Instant::now());
        Ok(Self { caller, mailbox, purpose, seen, last_seen: None, run_began, void: None })
    }

    pub fn open_inbox(&self) -> Option<OpenInbox> {
        self.caller.open_inbox
    }

    /// Begins on what the server has now, which may be what is `cached`.
    pub fn start(&mut self, cached: Option<Snapshot>) -> StoreResult<Start> {
        // A write has to go to the server anyway, and is checked then.
        let writes = matches!(self.purpose, Purpose::Send(_) | Purpose::Other(Intent::Write));
        let cached = match cached {
            Some(cached) if writes && cached.is_recent() && self.open_inbox().is_none() => {
                (self.seen, self.caller.clock) = (cached.version, cached.clock);
                return Ok(Start::Run(cached.view));
            }
            other => other,
        };
        Ok(match (self.wait_for_turn(None)?, cached) {
            (Start::Run(fresh), Some(Snapshot { version, mut view, .. }))
                if version == self.seen =>
            {
                view.inbox = fresh.inbox;
                Start::Run(view)
            }
            (start, _) => start,
        })
    }

    /// Ends a run. False if the mailbox has changed under it.
    pub fn conclude(&mut self, outcome: Outcome, view: &View) -> StoreResult<bool> {
        let Self { caller, mailbox, seen, last_seen, .. } = self;
        let run = Run { mailbox, seen, last_seen: *last_seen, outcome, view };
        let needs_check = last_seen.is_none() || !view.guesses.is_empty() || caller.has_turn;
        let answer = match (self.void.take(), outcome) {
            (Some(void), _) => void?,
            (None, Outcome::Unchanged) if !needs_check => return Ok(true),
            (None, Outcome::Unchanged) => run.check(caller)?,
            (None, Outcome::Save | Outcome::Erase) => run.commit(caller)?,
        };
        self.void = (!matches!(answer, Answer::Done(_))).then_some(Ok(answer));
        Ok(self.void.is_none())
    }

    /// Begins another run. From now on each refusal also asks for the turn, with no appends.
    pub fn start_again(&mut self) -> StoreResult<Start> {
        // A run on the cache was only a guess, which says nothing of rivals.
        if self.last_seen.is_some() {
            self.caller.is_alone = true;
        }
        self.caller.wish = Wish::Turn;
        // A run that outlasted its turn needs a longer one.
        self.caller.hold = self.caller.hold.max(2 * self.run_began.elapsed());
        let refusal = self.void.take().transpose()?;
        self.wait_for_turn(refusal)
    }

    /// What is worth keeping of a run that stood.
    pub fn into_snapshot(self, outcome: Outcome, view: View) -> Option<Snapshot> {
        let version = match outcome {
            Outcome::Save => self.caller.id.to_vec(),
            Outcome::Unchanged if view.root.is_some() && view.changes().next().is_none() => {
                self.seen
            }
            _ => return None,
        };
        Some(Snapshot { version, view: view.saved(MAX_CACHED_BYTES), clock: self.caller.clock })
    }

    /// Asks until no older transaction has the turn. A plain send tries the inbox each time.
    fn wait_for_turn(&mut self, mut last_answer: Option<Answer>) -> StoreResult<Start> {
        while self.caller.began.elapsed() < LONGEST_CONTENTION {
            let offer = if let Purpose::Send(offer) = self.purpose { offer } else { None };
            // On a cluster an append could not add to the feed.
            let offer = offer.filter(|_| !self.caller.nodes.is_cluster());
            let append = offer.zip(self.open_inbox());
            let answer = match (last_answer.take(), append) {
                (_, Some((offer, inbox))) => self.append(&Offer::of(offer)?, inbox)?,
                (Some(answer), None) => answer,
                (None, None) => self.caller.look()?,
            };
            let has_just_opened =
                offer.is_some() && append.is_none() && self.open_inbox().is_some();
            match (answer, append) {
                (Answer::Appended { seq, must_fold }, Some((_, OpenInbox { epoch, .. }))) => {
                    return Ok(Start::Appended { appended: Appended { seq, epoch }, must_fold });
                }
                (Answer::Done(_), _) => return Err(damaged("its version is malformed")),
                _ if has_just_opened => {}
                (Answer::Stale(state), _) => return self.adopt(state).map(Start::Run),
                (Answer::Wait { .. }, _) if matches!(self.purpose, Purpose::Fold) => {
                    return Ok(Start::Needless);
                }
                (Answer::Wait { .. }, _) => pause(self.caller.began.elapsed()),
                (Answer::Unsure | Answer::Appended { .. }, _) => {}
            }
        }
        Err(StoreError::new(format!(
            "others kept the mailbox busy for {LONGEST_CONTENTION:?} (nothing was changed)"
        ))
        .with_kind(StoreErrorKind::Busy))
    }

    fn append(&mut self, offer: &Offer, inbox: OpenInbox) -> StoreResult<Answer> {
        if self.caller.wish == Wish::None {
            self.caller.wish = Wish::TurnIfBusy;
        }
        let mut command = self.caller.command("append", &[], Some(inbox.last), true);
        command.arg(&inbox.epoch.to_be_bytes()[..]).arg(offer.size);
        command.arg(&offer.claims.as_ref().map(bounds).unwrap_or_default()[..]);
        command.arg(&offer.item).arg(or_empty(offer.at)).arg(self.mailbox).arg(&offer.news);
        let is_clear = |answer: &Answer| !matches!(answer, Answer::Unsure);
        let answer = self.caller.write(&command, |_| command.clone(), is_clear)?;
        Ok(answer.unwrap_or(Answer::Unsure))
    }

    fn adopt(&mut self, State { mut versions, root, inbox }: State) -> StoreResult<View> {
        if versions.is_empty() != root.is_empty() {
            return Err(damaged("its root record or its version is missing"));
        }
        versions.truncate(ID_BYTES);
        (self.seen, self.last_seen) = (versions, Some(self.caller.last_number));
        self.run_began = Instant::now();
        let mut view = View::new((!root.is_empty()).then_some(root));
        view.inbox = inbox;
        Ok(view)
    }
}

impl Source for Session<'_> {
    fn now(&self) -> Timestamp {
        self.caller.clock.now()
    }

    fn read(&mut self, queries: &[Query]) -> StoreResult<Vec<Vec<Row>>> {
        let mut command = self.caller.command("read", &self.seen, None, false);
        for Query { span, from, limit } in queries {
            let [low, high] = bounds(span);
            match from {
                End::Low => command.arg("ZRANGEBYLEX").arg(low).arg(high),
                End::High => command.arg("ZREVRANGEBYLEX").arg(high).arg(low),
            };
            command.arg(limit.min(&(i32::MAX as usize)));
        }
        match self.caller.ask(&command) {
            Ok(Answer::Done(parts)) => {
                let mut parts = parts.into_iter();
                let mut row = || Some((parts.next().filter(|key| !key.is_empty())?, parts.next()?));
                Ok(queries.iter().map(|_| std::iter::from_fn(&mut row).collect()).collect())
            }
            void => {
                self.void = Some(void);
                Err(StoreError::new("the run was abandoned"))
            }
        }
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn checks_guesses(&self) -> bool {
        !self.caller.has_misguessed
    }
}
