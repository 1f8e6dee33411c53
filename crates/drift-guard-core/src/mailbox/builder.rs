//! Opening a mailbox.

use std::sync::Arc;

use super::{Backend, Inner, Mailbox};
use crate::message::check_label;
use crate::rules::Outside;
use crate::signal::Signal;
use crate::store::Store;
use crate::{Clock, Error, Policy, Presence, Result};

pub(super) const DEFAULT_NAME: &str = "agent";
const MAX_NAME_BYTES: usize = 256;

/// How to open mailboxes. By default they are in memory, with the default policy.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct MailboxBuilder {
    policy: Arc<Policy>,
    policy_given: bool,
    store: Option<Arc<dyn Store>>,
    outside: Outside,
}

impl MailboxBuilder {
    /// Sets the policy. A shared mailbox stores its own: whoever creates it sets it, a taker that
    /// was given one replaces it, and a later sender never does.
    pub fn policy(mut self, policy: Policy) -> Self {
        (self.policy, self.policy_given) = (Arc::new(policy), true);
        self
    }

    /// Keeps the mail in a store that other processes can open too. See `drift-guard-store`.
    pub fn store(mut self, store: Arc<dyn Store>) -> Self {
        self.store = Some(store);
        self
    }

    /// Replaces the system's or the store's clock.
    pub fn clock(mut self, clock: Arc<dyn Clock>) -> Self {
        self.outside.clock = Some(clock);
        self
    }

    /// Gives the way to ask whether a coding agent still runs, so that the mail in flight to one
    /// that has crashed returns when its lease ends. Outside the public contract.
    #[doc(hidden)]
    pub fn liveness(mut self, is_live: fn(&Presence) -> bool) -> Self {
        self.outside.is_live = Some(is_live);
        self
    }

    /// Opens a mailbox. A name has 1 to 256 bytes and no control characters, and is not a URL
    /// with credentials.
    ///
    /// This does no I/O: a shared mailbox is created by the first send or take. In memory, each
    /// call makes a new mailbox; a [`Registry`](crate::Registry) finds one by name.
    pub fn open(&self, name: &str) -> Result<Mailbox> {
        self.validate()?;
        check_label("mailbox name", name, MAX_NAME_BYTES)?;
        // Names are printed everywhere, so a store's URL given by mistake must not become one.
        if name.split_once("://").is_some_and(|(_, rest)| rest.contains('@')) {
            let problem = "it is a URL with credentials (give that as the store)";
            return Err(Error::invalid("mailbox name", problem));
        }
        if name.contains(char::is_control) {
            return Err(Error::invalid(
                "mailbox name",
                format!("{name:?} has a control character"),
            ));
        }
        Ok(self.open_unchecked(name))
    }

    pub(crate) fn validate(&self) -> Result<()> {
        if self.policy_given { self.policy.validate() } else { Ok(()) }
    }

    pub(crate) fn shared_store(&self) -> Option<&dyn Store> {
        self.store.as_deref()
    }

    pub(super) fn open_unchecked(&self, name: &str) -> Mailbox {
        let policy = self.policy.clone();
        let backend = match &self.store {
            Some(store) => Backend::shared(store.clone(), policy, self.policy_given),
            None => Backend::local(policy),
        };
        let (mail, room) = (Signal::default(), Signal::default());
        Mailbox(Arc::new(Inner {
            name: name.into(),
            backend,
            outside: self.outside.clone(),
            mail,
            room,
        }))
    }
}
