//! Something of a mailbox's that a caller has until it commits or releases it.
//!
//! A loan is made before the call that fills it. So a caller that is aborted can release it at once,
//! and the release runs right after that call, before any later one.

use std::sync::{Arc, Mutex};

use drift_guard_adapters::Staged;
use drift_guard_core as core;
use napi::Env;
use napi_derive::napi;

use crate::lane::{InLane, Lane, lock};
use crate::promise::Promise;

/// To drop one gives it back.
pub(crate) enum Lent {
    Batch(core::Batch),
    HandBack(core::HandBack),
    Staged(Box<Staged>),
    Answer(Box<core::Answer>),
    Claim(core::RunClaim),
}

/// Never locked during I/O.
#[derive(Clone, Default)]
pub(crate) struct Slot(Arc<Mutex<Option<Lent>>>);

impl Slot {
    pub(crate) fn fill(&self, lent: Lent) {
        let earlier = lock(&self.0).replace(lent);
        drop(earlier);
    }

    fn take(&self) -> Option<Lent> {
        lock(&self.0).take()
    }
}

#[napi]
pub struct Loan(InLane<Slot>);

impl Loan {
    pub(crate) fn new(lane: &Lane) -> Self {
        Self(InLane::new(Slot::default(), lane.clone()))
    }

    pub(crate) fn slot(&self) -> Slot {
        self.0.clone()
    }
}

#[napi]
impl Loan {
    /// If the store fails, the mailbox's next call finishes the commit.
    #[napi(catch_unwind)]
    pub fn commit<'env>(&self, env: &'env Env) -> Promise<'env> {
        self.0.report(env, |slot| {
            match slot.take() {
                Some(Lent::Batch(batch)) => drop(batch.commit()?),
                Some(Lent::HandBack(mail)) => mail.commit()?,
                Some(Lent::Staged(staged)) => drop(staged.finish()),
                Some(Lent::Answer(answer)) => drop(answer.commit()?),
                Some(Lent::Claim(_)) | None => {}
            }
            Ok(())
        })
    }

    #[napi(catch_unwind)]
    pub fn release<'env>(&self, env: &'env Env) -> Promise<'env> {
        self.0.report(env, |slot| {
            drop(slot.take());
            Ok(())
        })
    }

    /// Whether it is a claim that still holds.
    #[napi(catch_unwind)]
    pub fn is_held(&self) -> bool {
        matches!(&*lock(&self.0.0), Some(Lent::Claim(claim)) if claim.is_held())
    }
}
