//! Running the rules atomically: under a lock in memory, or in a store's transaction.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::numbers::Numbers;
use super::{Mailbox, MailboxBuilder, Owed, trace};
use crate::report::Report;
use crate::rules::{Effects, Txn};
use crate::store::memory::{Board, Memory};
use crate::store::{
    Appended, Conclusion, Head, Intent, Operation, Plain, Store, StoreResult, Topics,
};
use crate::sync::{AtomicBool, Mutex, lock};
use crate::{Fate, Message, Policy, Result, Seq, StoreError, fork};

/// `last_read` is rewritten no more often, so that an empty boundary is usually a pure read.
pub(super) const LAST_READ_RESOLUTION: Duration = Duration::from_secs(10);

#[expect(clippy::large_enum_variant, reason = "a box would cost the empty take a second load")]
pub(super) enum Backend {
    Local(Local),
    Shared(Shared),
}

pub(super) struct Local {
    state: Mutex<State>,
    /// Mirrors [`Head::has_work`], so that an empty boundary takes no lock. It is also set while the
    /// mailbox is unused, so that the first boundary is noticed.
    has_work: AtomicBool,
    board: Option<Arc<Board>>,
}

struct State {
    head: Head,
    memory: Memory,
    /// Whether it has had mail or a reader. Only then would a store have it.
    is_used: bool,
}

pub(super) struct Shared {
    store: Arc<dyn Store>,
    policy: Arc<Policy>,
    policy_given: bool,
    /// Never locked during I/O, so that async code can add to it.
    owed: Mutex<Vec<Owed>>,
    /// Whether anything is owed, or is being flushed.
    owes: AtomicBool,
    flushing: Mutex<()>,
    numbers: Mutex<Numbers>,
}

/// Who is at the mailbox.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    /// The agent, looking for mail.
    Take,
    /// Must not make anew a mailbox that has been removed.
    Late,
    /// As `Late`, and what the passing of time has changed is not saved either.
    Look,
}

impl Backend {
    pub fn local(policy: Arc<Policy>, board: Option<Arc<Board>>) -> Self {
        Self::Local(Local {
            state: Mutex::new(State {
                head: Head::new(policy),
                memory: Memory::default(),
                is_used: false,
            }),
            has_work: AtomicBool::new(false),
            board,
        })
    }

    pub fn shared(store: Arc<dyn Store>, policy: Arc<Policy>, policy_given: bool) -> Self {
        let (owed, owes, flushing) =
            (Mutex::new(Vec::new()), AtomicBool::new(false), Mutex::new(()));
        Self::Shared(Shared {
            store,
            policy,
            policy_given,
            owed,
            owes,
            flushing,
            numbers: Mutex::default(),
        })
    }

    #[inline]
    pub fn is_known_empty(&self) -> bool {
        matches!(self, Self::Local(local) if !local.has_work.load(Ordering::Acquire))
    }

    pub fn holds_nothing(&self) -> bool {
        match self {
            Self::Local(local) => self.is_known_empty() || !lock(&local.state).is_used,
            Self::Shared(shared) => !shared.owes.load(Ordering::Acquire),
        }
    }
}

impl Mailbox {
    pub(crate) fn store(&self) -> Option<&Arc<dyn Store>> {
        self.shared().map(|shared| &shared.store)
    }

    /// Whether it is in memory, and has only been looked at.
    pub(crate) fn was_never_used(&self) -> bool {
        matches!(&self.0.backend, Backend::Local(local) if !lock(&local.state).is_used)
    }

    fn shared(&self) -> Option<&Shared> {
        if let Backend::Shared(shared) = &self.0.backend { Some(shared) } else { None }
    }

    pub(crate) fn transact<T>(
        &self,
        access: Access,
        mut rules: impl FnMut(&mut Txn<'_>) -> StoreResult<T>,
    ) -> Result<T> {
        match &self.0.backend {
            Backend::Local(local) => self.transact_local(local, access, &mut rules),
            Backend::Shared(shared) => {
                let intent = match access {
                    Access::Write => Intent::Write,
                    Access::Take => Intent::Take,
                    Access::Read | Access::Late | Access::Look => Intent::Read,
                };
                self.flush()?;
                let (value, effects) =
                    self.transact_shared(shared, access, &mut rules, |work| {
                        shared.store.transact(self.name(), intent, work).map(|()| None)
                    })?;
                trace::events(self.name(), &effects.news.events);
                Ok(value)
            }
        }
    }

    /// Runs a send's `rules`, unless the store appends `message`, and `appended` gives the answer.
    pub(super) fn transact_send<T>(
        &self,
        message: Option<&Message>,
        mut rules: impl FnMut(&mut Txn<'_>) -> StoreResult<T>,
        appended: impl FnOnce(Appended) -> T,
    ) -> Result<T> {
        let Some(shared) = self.shared() else { return self.transact(Access::Write, rules) };
        self.flush()?;
        let plain = message
            .and_then(|it| Plain::of(it, self.0.outside.clock.as_ref().map(|clock| clock.now())));
        let (value, effects) = self.transact_shared(shared, Access::Write, &mut rules, |work| {
            Ok(shared.store.send(self.name(), plain, work)?.zip(plain).map(|(done, plain)| {
                (appended(done), Effects { news: plain.news(done.seq), ..Effects::default() })
            }))
        })?;
        trace::events(self.name(), &effects.news.events);
        Ok(value)
    }

    fn transact_local<T>(
        &self,
        local: &Local,
        access: Access,
        rules: &mut impl FnMut(&mut Txn<'_>) -> StoreResult<T>,
    ) -> Result<T> {
        let mut state = lock(&local.state);
        let State { head, memory, is_used } = &mut *state;
        let board = local.board.as_deref().filter(|board| board.is_on());
        let wants_every_event = board.is_some() || trace::wants_every_event();
        let mut effects = Effects { wants_every_event, ..Effects::default() };
        let (old_due, old_worker) = (head.due, head.worker.as_deref().copied());

        let mut txn = Txn::new(self.name(), head, memory, &mut effects, &self.0.outside, false);
        let value = rules(&mut txn)?;
        if matches!(access, Access::Write | Access::Take)
            || !txn.effects.news.topics.is_empty()
            || txn.head.worker.as_deref() != old_worker.as_ref()
        {
            txn.conclude()?;
        }
        *is_used |= access == Access::Take
            || head.counters.queued > 0
            || head.worker.is_some()
            || head.presence.is_some();
        local.has_work.store(head.has_work() || !*is_used, Ordering::Release);
        board.inspect(|board| board.post(self.name(), &effects.news, [old_due, head.due]));
        drop(state);

        if !effects.news.topics.is_empty() {
            self.0.signal.raise(effects.news.topics);
            board.inspect(|board| board.as_ref().raise(effects.news.topics));
        }
        trace::events(self.name(), &effects.news.events);
        Ok(value)
    }

    /// Tells a board that has just been turned on when this mailbox is due.
    pub(crate) fn post_to_board(&self) {
        if let Backend::Local(Local { state, board: Some(board), .. }) = &self.0.backend {
            let head = &lock(state).head;
            board.post(self.name(), &Default::default(), [None, head.due]);
        }
    }

    /// `begin` hands the work to the store, and may have a result of its own.
    fn transact_shared<T>(
        &self,
        shared: &Shared,
        access: Access,
        rules: &mut dyn FnMut(&mut Txn<'_>) -> StoreResult<T>,
        begin: impl FnOnce(&mut Operation<'_>) -> StoreResult<Option<(T, Effects)>>,
    ) -> Result<(T, Effects)> {
        let (mut done, mut may_forget, _no_fork) = (None, false, fork::hold());
        let instead = begin(&mut |stored, ledger| {
            let mut effects = Effects { wants_every_event: true, ..Effects::default() };
            let exists = stored.is_some();
            let mut head = stored.unwrap_or_else(|| Head::new(shared.policy.clone()));
            let mut txn =
                Txn::new(self.name(), &mut head, ledger, &mut effects, &self.0.outside, true);
            txn.exists = exists;
            let before = txn.head.clone();
            if access == Access::Take {
                self.announce_taker(&mut txn)?;
            }
            let value = rules(&mut txn)?;
            let saves = match access {
                Access::Late | Access::Look if !exists => false,
                Access::Look => txn.effects.must_save,
                _ => txn.effects.must_save || txn.effects.wrote || *txn.head != before,
            };
            if saves {
                txn.conclude()?;
            }
            // A new mailbox pays for old ones, and so does an agent, every few seconds.
            may_forget = saves && (!exists || head.last_read != before.last_read);
            if !saves && !effects.erase {
                effects = Effects::default();
            } else if !effects.news.topics.is_empty() {
                ledger.announce(&effects.news)?;
            }
            if head.hops_read > 0 && head.hops_read != before.hops_read {
                self.note_reader();
            }
            self.0.last_seen.note(&head);
            let erases = effects.erase;
            done = Some((value, effects));
            Ok(match (erases, saves) {
                (true, _) => Conclusion::Erase,
                (_, true) => Conclusion::Save(head),
                _ => Conclusion::Unchanged,
            })
        });
        let instead = instead.map_err(|error| error.in_mailbox(self.name()))?;
        if may_forget && shared.policy.forget_after.is_some() {
            MailboxBuilder::beside(self).forget_some();
        }
        Ok(instead.or(done).ok_or_else(|| StoreError::new("the store skipped a transaction"))?)
    }

    /// On a store, sets the policy if this handle was given one, and notes that an agent has looked.
    pub(super) fn announce_taker(&self, txn: &mut Txn<'_>) -> StoreResult<()> {
        let Some(shared) = self.shared() else { return Ok(()) };
        if shared.policy_given && txn.head.policy != shared.policy {
            txn.head.policy = shared.policy.clone();
            txn.wake(Topics::ROOM);
        }
        let now = txn.now()?;
        if txn
            .head
            .last_read
            .is_none_or(|at| now.since(at).max(at.since(now)) >= LAST_READ_RESOLUTION)
        {
            txn.head.last_read = Some(now);
        }
        Ok(())
    }

    /// Notes that the mailbox of this `epoch` has answered a send with `seq`.
    pub(super) fn note_sent(&self, epoch: u64, seq: Seq) {
        if let Some(shared) = self.shared() {
            let _no_fork = fork::hold();
            lock(&shared.numbers).note(epoch, seq);
        }
    }

    /// The fate of the message that this handle's caller means by `seq`.
    pub(super) fn own_fate(&self, txn: &mut Txn<'_>, seq: Seq) -> StoreResult<Option<Fate>> {
        let is_stale =
            self.shared().is_some_and(|it| lock(&it.numbers).is_stale(txn.head.epoch, seq));
        if is_stale { Ok(None) } else { txn.fate(seq) }
    }

    /// Leaves `news` for the next call, or in memory, where nothing can fail, applies it.
    pub(crate) fn owe(&self, news: Owed) {
        match &self.0.backend {
            Backend::Local(_) => drop(self.transact(Access::Write, |txn| news.apply(txn))),
            Backend::Shared(shared) => {
                let mut owed = lock(&shared.owed);
                if !owed.iter_mut().any(|earlier| news.merges_into(earlier)) {
                    owed.push(news);
                }
                shared.owes.store(true, Ordering::Release);
            }
        }
    }

    /// Tells the store of the commits and dropped batches that it has not heard of. Outside the
    /// public contract.
    #[doc(hidden)]
    pub fn flush(&self) -> Result<()> {
        let Backend::Shared(shared) = &self.0.backend else { return Ok(()) };
        if !shared.owes.load(Ordering::Acquire) {
            return Ok(());
        }
        let no_fork = fork::hold();
        let no_call_overtakes = lock(&shared.flushing);
        let mut news = std::mem::take(&mut *lock(&shared.owed));
        // A first request can have look-alikes before its take has made the mailbox.
        let counts = |it: &Owed| matches!(it, Owed::Report(Report::LookAlikesRemoved(_)));
        let access = if news.iter().any(counts) { Access::Write } else { Access::Late };
        let mut apply = |txn: &mut Txn<'_>| news.iter().try_for_each(|news| news.apply(txn));
        let told = if news.is_empty() {
            Ok(Default::default())
        } else {
            self.transact_shared(shared, access, &mut apply, |work| {
                shared.store.transact(self.name(), Intent::Take, work).map(|()| None)
            })
        };
        let mut owed = lock(&shared.owed);
        if told.is_err() {
            news.append(&mut owed);
            *owed = news;
        }
        shared.owes.store(!owed.is_empty(), Ordering::Release);
        drop((owed, no_call_overtakes, no_fork));
        told.map(|((), effects)| trace::events(self.name(), &effects.news.events))
    }
}
