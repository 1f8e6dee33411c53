//! The thread-safe handle that senders and takers share.

#[cfg(feature = "tokio")]
mod asynchronous;
mod backend;
mod builder;
mod inspect;
mod life_cycle;
mod owed;
mod presence;
mod send;
mod take;
mod trace;
mod wait;

use std::fmt;
use std::sync::Arc;

pub(crate) use backend::Access;
use backend::Backend;
pub use builder::MailboxBuilder;
pub(crate) use owed::Owed;
pub use take::Leftovers;
pub use wait::Waited;

use crate::rules::Outside;
use crate::signal::Signal;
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
    /// Raised when there may be mail to take.
    mail: Signal,
    /// Raised when there may be room, or a message may have met its fate.
    room: Signal,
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

    /// Whether dropping this handle would lose no mail and part no one from the mailbox.
    pub(crate) fn is_disposable(&self) -> bool {
        Arc::strong_count(&self.0) == 1 && self.0.backend.holds_nothing()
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
