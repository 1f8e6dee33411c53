//! The calls under `Mailboxes`.

use std::collections::HashMap;
use std::sync::Arc;

use drift_guard_core::{self as core, Seq};
use drift_guard_host::bindings;
use napi::Env;
use napi::bindgen_prelude::Either;
use napi_derive::napi;

use crate::draft::{Draft, Filter, count, duration};
use crate::events::Events;
use crate::fault::{Fault, thrown};
use crate::lane::{InLane, Lane};
use crate::loan::Loan;
use crate::mailbox::{Claimed, Mailbox};
use crate::open::builder;
use crate::promise::Promise;
use crate::values::{Logged, Message, Sent, all};
use crate::wait::Wait;
use crate::warnings::warn;

#[napi]
pub struct Registry(InLane<Arc<core::Registry>>);

#[napi(object, object_from_js = false)]
pub struct Pruned {
    pub removed: Vec<String>,
    pub damaged: Vec<String>,
}

#[napi(object, object_from_js = false)]
pub struct Recipient {
    pub name: String,
    /// Or else its fault.
    pub sent: Either<Sent, String>,
}

fn warn_of_damage(name: &str) {
    warn(format!("the log leaves out {name:?}, which is damaged"));
}

#[napi]
impl Registry {
    #[napi(constructor, catch_unwind)]
    pub fn new(
        store: Option<String>,
        max_mailboxes: Option<f64>,
        settings: HashMap<String, String>,
    ) -> napi::Result<Self> {
        let limit = count(max_mailboxes).unwrap_or(core::Registry::DEFAULT_MAX_MAILBOXES);
        let registry = core::Registry::with_builder(builder(store.as_deref(), settings)?, limit);
        Ok(Self(InLane::new(registry.map_err(thrown)?.into(), Lane::of(store.as_deref()))))
    }

    #[napi(catch_unwind)]
    pub fn get(&self, name: String) -> napi::Result<Mailbox> {
        Ok(Mailbox::in_place(self.0.get(&name).map_err(thrown)?, &self.0.lane))
    }

    #[napi(catch_unwind)]
    pub fn loan(&self) -> Loan {
        Loan::new(&self.0.lane)
    }

    #[napi(catch_unwind)]
    pub fn names<'env>(
        &self,
        env: &'env Env,
        after: Option<String>,
        limit: Option<f64>,
    ) -> Promise<'env> {
        self.0
            .call_after_all(env, move |it| Ok(bindings::names(it, after.as_deref(), count(limit))?))
    }

    #[napi(catch_unwind)]
    pub fn end<'env>(&self, env: &'env Env, name: String) -> Promise<'env> {
        self.0.call_after_all(env, move |registry| Ok(all::<_, Message>(&registry.end(&name)?)))
    }

    #[napi(catch_unwind)]
    pub fn end_damaged<'env>(&self, env: &'env Env, name: String) -> Promise<'env> {
        self.0.call_after_all(env, move |registry| {
            let (mail, lost) = bindings::end_damaged(registry, &name)?;
            if lost > 0 {
                warn(format!("{name:?} was removed with {lost} records that could not be read"));
            }
            Ok(all::<_, Message>(&mail))
        })
    }

    #[napi(catch_unwind)]
    pub fn prune<'env>(&self, env: &'env Env, idle: f64, dry_run: bool) -> Promise<'env> {
        self.0.call_after_all(env, move |registry| {
            let core::Pruned { removed, damaged, .. } = registry.prune(duration(idle), dry_run)?;
            Ok(Pruned { removed, damaged })
        })
    }

    #[napi(catch_unwind)]
    pub fn broadcast<'env>(&self, env: &'env Env, to: Vec<String>, draft: Draft) -> Promise<'env> {
        let compose = draft.composer();
        self.0.call_after_all(env, move |registry| {
            let message = compose()?;
            let recipient = |(name, result)| {
                let sent = match result {
                    Ok(posted) => Either::A(Sent::new(posted, message.sender())),
                    Err(error) => {
                        // Its caller may not look.
                        warn(format!("a broadcast failed for {name:?}: {error}"));
                        Either::B(<Fault as From<core::Error>>::from(error).to_json())
                    }
                };
                Recipient { name, sent }
            };
            Ok(registry.broadcast(&to, &message)?.into_iter().map(recipient).collect::<Vec<_>>())
        })
    }

    #[napi(catch_unwind)]
    pub fn log<'env>(&self, env: &'env Env, filter: Filter) -> Promise<'env> {
        self.0.call_after_all(env, |registry| {
            let log = registry.log(&filter.into())?;
            log.damaged.iter().for_each(|name| warn_of_damage(name));
            Ok(all::<_, Logged>(&log.messages))
        })
    }

    /// One line of the log, if it passes the filter.
    #[napi(catch_unwind)]
    pub fn logged<'env>(
        &self,
        env: &'env Env,
        name: String,
        seq: f64,
        filter: Filter,
    ) -> Promise<'env> {
        let query = core::LogQuery::from(filter);
        self.0.call(env, move |registry| match registry.logged(&name, Seq(seq as u64)) {
            Err(core::Error::Store(error)) if error.kind() == core::StoreErrorKind::Damaged => {
                warn_of_damage(&name);
                Ok(None)
            }
            line => Ok(line?.as_ref().filter(|it| query.matches(it)).map(Logged::from)),
        })
    }

    #[napi(catch_unwind)]
    pub fn events<'env>(&self, env: &'env Env, since: Option<String>) -> Promise<'env> {
        let lane = self.0.lane.clone();
        self.0.call_after_all(env, move |registry| {
            Ok(Events::new(registry.events(bindings::position(since.as_deref())?)?, lane))
        })
    }

    /// Gives the wait for a claim.
    #[napi(catch_unwind)]
    pub fn next_claim<'env>(
        &self,
        env: &'env Env,
        loan: &Loan,
        timeout: Option<f64>,
    ) -> Promise<'env> {
        let (lane, slot) = (self.0.lane.clone(), loan.slot());
        self.0.call_after_all(env, move |registry| {
            let (wait, place) = (registry.start_next_claim(timeout.map(duration)), lane.clone());
            Ok(Wait::new(&lane, wait, move |it| Ok(it.map(|it| Claimed::new(it, &place, &slot)))))
        })
    }
}
