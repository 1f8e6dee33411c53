//! One worker's right to run a mailbox's agent.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::mailbox::{Access, Owed};
use crate::per_store::{PerStore, StoreId, spawn};
use crate::store::{Store, StoreResult};
use crate::sync::{Mutex, lock};
use crate::{Mailbox, Result};

/// No deadline is further off, so that it fits an `Instant`.
const LONGEST_LEASE: Duration = Duration::from_secs(24 * 3600);

/// The right to run a mailbox's agent, which one worker has at a time, in any process.
///
/// A background thread renews it. Dropping it releases it; if its process dies, it lapses after the
/// policy's `lease`. It keeps out only other claims: sends and takes go on as ever.
#[must_use = "a claim that is dropped is released"]
pub struct RunClaim(Arc<Held>);

struct Held {
    mailbox: Mailbox,
    token: u64,
    process: u32,
    is_takeover: bool,
    term: Mutex<Term>,
}

#[derive(Clone, Copy)]
enum Term {
    /// In memory.
    Endless,
    /// Counted from before the store was asked, so that it ends here no later than there.
    Lease {
        start: Instant,
        length: Duration,
    },
    Over,
}

impl RunClaim {
    /// For a claim that the mailbox has granted, after it was `asked`.
    pub(crate) fn new(
        mailbox: Mailbox,
        token: u64,
        asked: Instant,
        lease: Duration,
        is_takeover: bool,
    ) -> Result<Self> {
        let (store, length) = (mailbox.store().cloned(), lease.min(LONGEST_LEASE));
        let term = store.as_ref().map_or(Term::Endless, |_| Term::Lease { start: asked, length });
        let held = Held {
            mailbox,
            token,
            process: std::process::id(),
            is_takeover,
            term: Mutex::new(term),
        };
        let claim = Self(Arc::new(held));
        if let Some(store) = store {
            renew_at(&store, asked + length / 3, &claim.0)?;
        }
        Ok(claim)
    }

    /// The mailbox to run.
    pub fn mailbox(&self) -> &Mailbox {
        &self.0.mailbox
    }

    /// Whether the last worker died or stalled without releasing the mailbox. Its run may be
    /// unfinished, and there may be no new mail.
    pub fn is_takeover(&self) -> bool {
        self.0.is_takeover
    }

    /// False while another worker may have the mailbox, because this process was stopped, or its
    /// store was out of reach, for a whole lease. Ask before a step that must not happen twice.
    pub fn is_held(&self) -> bool {
        self.0.process == std::process::id()
            && match *lock(&self.0.term) {
                Term::Endless => true,
                Term::Lease { start, length } => start.elapsed() < length,
                Term::Over => false,
            }
    }

    /// Lets another worker have the mailbox. If the store fails, this handle's next call tries again.
    pub fn release(self) -> Result<()> {
        self.end();
        self.0.mailbox.flush()
    }

    /// As [`release`](Self::release), with no I/O: a store hears of it at this handle's next call.
    /// Outside the public contract.
    #[doc(hidden)]
    pub fn release_later(self) {
        self.end();
    }

    /// Returns whether the mailbox has to hear of it. A forked child's copy is not the claim.
    fn end(&self) -> bool {
        let Held { mailbox, token, process, term, .. } = &*self.0;
        let ends = *process == std::process::id()
            && !matches!(std::mem::replace(&mut *lock(term), Term::Over), Term::Over);
        if ends {
            mailbox.owe(Owed::ReleaseRun(*token));
        }
        ends
    }
}

impl Drop for RunClaim {
    fn drop(&mut self) {
        if self.end() {
            self.0.mailbox.flush_soon();
        }
    }
}

impl fmt::Debug for RunClaim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunClaim").field("mailbox", &self.0.mailbox.name()).finish_non_exhaustive()
    }
}

impl Held {
    /// Returns when to renew it next.
    fn renew(&self) -> Option<Instant> {
        let asked = Instant::now();
        let renewed = self.mailbox.transact(Access::Late, |txn| {
            Ok(txn.renew_run(self.token)?.then_some(txn.head.policy.lease.min(LONGEST_LEASE)))
        });
        let _no_fork = crate::fork::hold();
        let mut term = lock(&self.term);
        let Term::Lease { length, .. } = *term else { return None };
        match renewed {
            Ok(Some(length)) => {
                *term = Term::Lease { start: asked, length };
                Some(asked + length / 3)
            }
            Ok(None) => {
                *term = Term::Over;
                None
            }
            Err(_) => Some(Instant::now() + length / 10),
        }
    }
}

/// A thread, and the claims on one store that it renews, by when and by token.
type Renewer = (Thread, BTreeMap<(Instant, u64), Weak<Held>>);

static RENEWERS: PerStore<Renewer> = PerStore::new();

fn renew_at(store: &Arc<dyn Store>, at: Instant, claim: &Arc<Held>) -> StoreResult<()> {
    RENEWERS.with(|all| {
        let id = StoreId::of(store);
        let (thread, mut claims) = match all.remove(&id) {
            Some(running) => running,
            None => (spawn("drift-guard claims", move || renew_all(id))?, BTreeMap::new()),
        };
        if claims.first_key_value().is_none_or(|((next, _), _)| at < *next) {
            thread.unpark();
        }
        claims.insert((at, claim.token), Arc::downgrade(claim));
        all.insert(id, (thread, claims));
        Ok(())
    })
}

/// Runs until no claim is left.
fn renew_all(id: StoreId) {
    let take_next = || {
        RENEWERS.with(|all| match all.get_mut(&id)?.1.first_entry() {
            Some(next) if next.key().0 <= Instant::now() => Some(Ok(next.remove())),
            Some(next) => Some(Err(next.key().0)),
            None => all.remove(&id).and(None),
        })
    };
    while let Some(next) = take_next() {
        match next.map(|claim| claim.upgrade()) {
            Ok(Some(claim)) => {
                let again = claim.renew().map(|at| ((at, claim.token), Arc::downgrade(&claim)));
                RENEWERS.with(|all| all.get_mut(&id).map(|(_, claims)| claims.extend(again)));
            }
            Ok(None) => {}
            Err(at) => thread::park_timeout(at.saturating_duration_since(Instant::now())),
        }
    }
}
