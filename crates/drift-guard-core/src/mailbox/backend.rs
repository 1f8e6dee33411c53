//! Running the rules atomically: under a lock in memory, or in a store's transaction.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::{Mailbox, Owed, trace};
use crate::rules::{Effects, Txn};
use crate::store::memory::Memory;
use crate::store::{Conclusion, Head, Intent, Store, StoreResult};
use crate::sync::{AtomicBool, Mutex, lock};
use crate::{Policy, Result, StoreError};

/// `last_read` is rewritten no more often, so that an empty boundary is usually a pure read.
pub(super) const LAST_READ_RESOLUTION: Duration = Duration::from_secs(10);

#[expect(clippy::large_enum_variant, reason = "a box would cost the empty take a second load")]
pub(super) enum Backend {
    Local(Local),
    Shared(Shared),
}

pub(super) struct Local {
    state: Mutex<(Head, Memory)>,
    /// Mirrors [`Head::has_work`], so that an empty boundary takes no lock.
    has_work: AtomicBool,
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
}

/// Who is at the mailbox.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    /// The agent, looking for mail.
    Take,
    /// News of earlier calls, which must not make anew a mailbox that has been removed.
    Late,
}

impl Backend {
    pub fn local(policy: Arc<Policy>) -> Self {
        Self::Local(Local {
            state: Mutex::new((Head::new(policy), Memory::default())),
            has_work: AtomicBool::new(false),
        })
    }

    pub fn shared(store: Arc<dyn Store>, policy: Arc<Policy>, policy_given: bool) -> Self {
        let (owed, owes, flushing) =
            (Mutex::new(Vec::new()), AtomicBool::new(false), Mutex::new(()));
        Self::Shared(Shared { store, policy, policy_given, owed, owes, flushing })
    }

    #[inline]
    pub fn is_known_empty(&self) -> bool {
        matches!(self, Self::Local(local) if !local.has_work.load(Ordering::Acquire))
    }

    pub fn holds_nothing(&self) -> bool {
        match self {
            Self::Local(_) => self.is_known_empty(),
            Self::Shared(shared) => !shared.owes.load(Ordering::Acquire),
        }
    }
}

impl Mailbox {
    #[inline]
    pub(crate) fn transact<T>(
        &self,
        access: Access,
        mut rules: impl FnMut(&mut Txn<'_>) -> StoreResult<T>,
    ) -> Result<T> {
        let local = match &self.0.backend {
            Backend::Local(local) => local,
            Backend::Shared(shared) => {
                return self
                    .flush()
                    .and_then(|()| self.transact_shared(shared, access, &mut rules));
            }
        };
        let mut effects = trace::new_effects();
        let value = {
            let (head, memory) = &mut *lock(&local.state);
            let value = rules(&mut Txn::new(head, memory, &mut effects, &self.0.outside, false));
            local.has_work.store(head.has_work(), Ordering::Release);
            value?
        };
        self.announce(effects);
        Ok(value)
    }

    #[inline]
    fn announce(&self, effects: Effects) {
        if effects.mail {
            self.0.mail.raise();
        }
        if effects.room {
            self.0.room.raise();
        }
        if let Some(fates) = effects.fates {
            trace::fates(self.name(), &fates);
        }
    }

    #[inline(never)]
    fn transact_shared<T>(
        &self,
        shared: &Shared,
        access: Access,
        rules: &mut dyn FnMut(&mut Txn<'_>) -> StoreResult<T>,
    ) -> Result<T> {
        let intent = if access == Access::Write { Intent::Write } else { Intent::Read };
        let (mut value, mut effects) = (None, Effects::default());
        shared.store.transact(self.name(), intent, &mut |stored, ledger| {
            effects = trace::new_effects();
            let is_gone = stored.is_none() && access == Access::Late;
            let mut head = stored.unwrap_or_else(|| Head::new(shared.policy.clone()));
            let before = head.clone();
            let mut txn = Txn::new(&mut head, ledger, &mut effects, &self.0.outside, true);
            if access == Access::Take {
                shared.announce_taker(&mut txn)?;
            }
            value = Some(rules(&mut txn)?);
            Ok(match effects {
                _ if is_gone => Conclusion::Unchanged,
                Effects { erase: true, .. } => Conclusion::Erase,
                Effects { wrote: false, .. } if head == before => Conclusion::Unchanged,
                _ => Conclusion::Save(head),
            })
        })?;
        self.announce(effects);
        Ok(value.ok_or_else(|| StoreError::new("the store skipped a transaction"))?)
    }

    /// Leaves `news` for the next call, or in memory, where nothing can fail, applies it.
    pub(crate) fn owe(&self, news: Owed) {
        match &self.0.backend {
            Backend::Local(_) => drop(self.transact(Access::Write, |txn| news.apply(txn))),
            Backend::Shared(shared) => {
                let mut owed = lock(&shared.owed);
                if !owed.iter().any(|earlier| news.repeats(earlier)) {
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
        let _no_call_overtakes = lock(&shared.flushing);
        let mut news = std::mem::take(&mut *lock(&shared.owed));
        let mut apply = |txn: &mut Txn<'_>| news.iter().try_for_each(|news| news.apply(txn));
        let told = if news.is_empty() {
            Ok(())
        } else {
            self.transact_shared(shared, Access::Late, &mut apply)
        };
        let mut owed = lock(&shared.owed);
        if told.is_err() {
            news.append(&mut owed);
            *owed = news;
        }
        shared.owes.store(!owed.is_empty(), Ordering::Release);
        told
    }
}

impl Shared {
    fn announce_taker(&self, txn: &mut Txn<'_>) -> StoreResult<()> {
        if self.policy_given && txn.head.policy != self.policy {
            txn.head.policy = self.policy.clone();
            txn.effects.room = true;
        }
        let now = txn.now()?;
        if txn.head.last_read.is_none_or(|at| now.since(at) >= LAST_READ_RESOLUTION) {
            txn.head.last_read = Some(now);
        }
        Ok(())
    }
}
