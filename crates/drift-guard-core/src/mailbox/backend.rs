//! Running the rules atomically: under a lock in memory, or in a store's transaction.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::{Mailbox, trace};
use crate::receipt::Claim;
use crate::rules::{Effects, Txn};
use crate::store::memory::Memory;
use crate::store::{Conclusion, Head, Intent, Placement, Store, StoreResult};
use crate::sync::{AtomicBool, Mutex, lock};
use crate::{Policy, Receipt, Result, StoreError};

/// `last_read` is rewritten no more often, so that an empty boundary is usually a pure read.
pub(super) const LAST_READ_RESOLUTION: Duration = Duration::from_secs(10);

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
    debts: Mutex<Vec<Debt>>,
}

/// The end of a batch that the store has not heard of yet. The handle's next transaction starts
/// with it, so that a store that was briefly down neither repeats mail nor waits out a lease.
pub(crate) enum Debt {
    Commit(Receipt, Vec<Placement>),
    Release(Claim),
}

/// Who is at the mailbox.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    /// The agent, looking for mail.
    Take,
}

impl Backend {
    pub fn local(policy: Arc<Policy>) -> Self {
        Self::Local(Local {
            state: Mutex::new((Head::new(policy), Memory::default())),
            has_work: AtomicBool::new(false),
        })
    }

    pub fn shared(store: Arc<dyn Store>, policy: Arc<Policy>, policy_given: bool) -> Self {
        Self::Shared(Shared { store, policy, policy_given, debts: Mutex::new(Vec::new()) })
    }

    #[inline]
    pub fn is_known_empty(&self) -> bool {
        matches!(self, Self::Local(local) if !local.has_work.load(Ordering::Acquire))
    }

    pub fn holds_nothing(&self) -> bool {
        match self {
            Self::Local(_) => self.is_known_empty(),
            Self::Shared(shared) => lock(&shared.debts).is_empty(),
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
        let mut effects = trace::new_effects();
        let value = match &self.0.backend {
            Backend::Local(local) => {
                let (head, memory) = &mut *lock(&local.state);
                let value = rules(&mut Txn::new(
                    head,
                    memory,
                    &mut effects,
                    self.0.clock.as_deref(),
                    false,
                ));
                local.has_work.store(head.has_work(), Ordering::Release);
                value?
            }
            Backend::Shared(shared) => {
                self.transact_shared(shared, access, &mut effects, &mut rules)?
            }
        };
        if effects.mail {
            self.0.mail.raise();
        }
        if effects.room {
            self.0.room.raise();
        }
        if let Some(fates) = effects.fates {
            trace::fates(self.name(), &fates);
        }
        Ok(value)
    }

    #[inline(never)]
    fn transact_shared<T>(
        &self,
        shared: &Shared,
        access: Access,
        effects: &mut Effects,
        rules: &mut dyn FnMut(&mut Txn<'_>) -> StoreResult<T>,
    ) -> StoreResult<T> {
        // Held only while there are debts, so that no other call on this handle overtakes them.
        let mut debts = Some(lock(&shared.debts)).filter(|debts| !debts.is_empty());
        let intent = if access == Access::Write { Intent::Write } else { Intent::Read };
        let mut value = None;
        shared.store.transact(self.name(), intent, &mut |stored, ledger| {
            *effects = trace::new_effects();
            let mut head = stored.unwrap_or_else(|| Head::new(shared.policy.clone()));
            let before = head.clone();
            let mut txn = Txn::new(&mut head, ledger, effects, self.0.clock.as_deref(), true);
            for debt in debts.iter().flat_map(|debts| debts.iter()) {
                debt.pay(&mut txn)?;
            }
            if access == Access::Take {
                shared.announce_taker(&mut txn)?;
            }
            value = Some(rules(&mut txn)?);
            Ok(match effects {
                Effects { erase: true, .. } => Conclusion::Erase,
                Effects { wrote: false, .. } if head == before => Conclusion::Unchanged,
                _ => Conclusion::Save(head),
            })
        })?;
        if let Some(debts) = &mut debts {
            debts.clear();
        }
        value.ok_or_else(|| StoreError::new("the store skipped a transaction"))
    }

    /// Leaves `debt` for the next transaction, or in memory, where nothing can fail, pays it.
    pub(crate) fn owe(&self, debt: Debt) {
        match &self.0.backend {
            Backend::Local(_) => drop(self.transact(Access::Write, |txn| debt.pay(txn))),
            Backend::Shared(shared) => lock(&shared.debts).push(debt),
        }
    }

    /// Tells the store of the commits and dropped batches that it has not heard of. Outside the
    /// public contract.
    #[doc(hidden)]
    pub fn pay_debts(&self) -> Result<()> {
        if !self.is_shared() || self.0.backend.holds_nothing() {
            Ok(())
        } else {
            self.transact(Access::Write, |_| Ok(()))
        }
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

impl Debt {
    fn pay(&self, txn: &mut Txn<'_>) -> StoreResult<()> {
        match self {
            Self::Commit(receipt, placements) => {
                txn.commit(receipt.claim, receipt.seqs.iter().copied(), placements).map(drop)
            }
            Self::Release(claim) => txn.release(*claim),
        }
    }
}
