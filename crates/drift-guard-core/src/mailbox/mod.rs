//! The thread-safe handle that senders and takers share.

mod amend;
mod ask;
#[cfg(feature = "tokio")]
mod asynchronous;
mod backend;
mod builder;
mod claim;
mod events;
mod hops;
mod inspect;
mod life_cycle;
mod log;
mod look_alikes;
mod neighbours;
mod numbers;
mod owed;
mod presence;
mod proxied;
mod send;
mod take;
mod trace;
mod upkeep;
mod wait;
mod wake_idle;

use std::fmt;
use std::sync::Arc;

pub(crate) use backend::Access;
use backend::Backend;
pub use builder::MailboxBuilder;
use look_alikes::LastSeen;
pub use look_alikes::RealBlocks;
pub use neighbours::Neighbours;
pub(crate) use owed::Owed;
pub use proxied::{Glance, Proxied};
pub use take::Leftovers;
pub use trace::{on_loss, on_warning};
pub use wait::Waited;

use crate::rules::Outside;
use crate::signal::Signal;
use crate::waiting::Source;
use crate::{Policy, Result};

/// One agent's mail. Clones are handles to the same mailbox.
///
/// Any number of threads may [`send`](Self::send). The agent's loop calls [`take`](Self::take) at
/// each boundary, and [`end_run`](Self::end_run) when it has its answer.
///
/// A mailbox in memory never fails with [`Error::Store`](crate::Error::Store), and blocks only
/// where a method says that it waits. On a shared one every call does I/O, so async code uses the
/// `*_async` methods.
#[derive(Clone)]
pub struct Mailbox(Arc<Inner>);

struct Inner {
    name: Arc<str>,
    backend: Backend,
    outside: Outside,
    neighbours: Option<Arc<dyn Neighbours>>,
    /// In memory only: a store's changes come through its listener.
    signal: Signal,
    last_seen: LastSeen,
}

impl AsRef<Signal> for Inner {
    fn as_ref(&self) -> &Signal {
        &self.signal
    }
}

impl Mailbox {
    /// A mailbox in memory.
    pub fn new(policy: Policy) -> Result<Self> {
        Self::builder().policy(policy).open(builder::DEFAULT_NAME)
    }

    /// For a mailbox with a name, a store or a clock.
    pub fn builder() -> MailboxBuilder {
        MailboxBuilder::default()
    }

    /// The mailbox's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Whether it lives in a store, where calls do I/O.
    pub fn is_shared(&self) -> bool {
        matches!(self.0.backend, Backend::Shared(_))
    }

    pub(crate) fn shared_name(&self) -> Arc<str> {
        self.0.name.clone()
    }

    /// Where its waits hear of changes.
    fn changes(&self) -> Source {
        let Some(store) = self.store().cloned() else { return Source::Memory(self.0.clone()) };
        let has_own_clock = self.0.outside.clock.is_some();
        Source::Store { store, mailbox: self.shared_name(), has_own_clock }
    }

    /// Tells a parent from its forked child, if they share the mailbox. In memory each has its own.
    pub(crate) fn process(&self) -> u32 {
        if self.is_shared() { std::process::id() } else { 0 }
    }

    /// Whether this handle has clones.
    pub(crate) fn is_held(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// Whether dropping this handle would lose no mail and part no one from the mailbox.
    pub(crate) fn is_disposable(&self) -> bool {
        !self.is_held() && self.0.backend.holds_nothing()
    }
}

/// A mailbox in memory, with the default policy.
impl Default for Mailbox {
    fn default() -> Self {
        Self::builder().open_unchecked(builder::DEFAULT_NAME)
    }
}

impl fmt::Debug for Mailbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mailbox")
            .field("name", &self.name())
            .field("shared", &self.is_shared())
            .finish()
    }
}
