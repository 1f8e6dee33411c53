//! Mailboxes by name.

use std::fmt;
use std::sync::Arc;

use foldhash::HashMap;

use crate::sync::{Mutex, lock};
use crate::{Error, Mailbox, MailboxBuilder, Message, Policy, Result};

/// Mailboxes by name, made on first use: one for each thread, session or agent. Clones share them.
///
/// It holds a bounded number, 100,000 by default. When it is full it lets go of the longest unused
/// of those that are empty and that nobody holds; in memory, their history goes with them. It
/// never lets go of mail.
///
/// ```
/// use drift_guard_core::{Message, Registry};
///
/// let boxes = Registry::default();
/// boxes.get("thread-1")?.send(Message::new("pm", "ship it"))?;
/// assert_eq!(boxes.end("thread-1")?, [Message::new("pm", "ship it")]);
/// # Ok::<(), drift_guard_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Registry(Arc<Inner>);

struct Inner {
    builder: MailboxBuilder,
    max_mailboxes: usize,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    /// Each mailbox, and the value of `uses` when it was last asked for.
    mailboxes: HashMap<Arc<str>, (Mailbox, u64)>,
    uses: u64,
}

impl Registry {
    /// The bound of a registry made by [`new`](Self::new) or by default.
    pub const DEFAULT_MAX_MAILBOXES: usize = 100_000;

    /// A registry of mailboxes in memory.
    pub fn new(policy: Policy) -> Result<Self> {
        Self::with_builder(Mailbox::builder().policy(policy), Self::DEFAULT_MAX_MAILBOXES)
    }

    /// A registry whose mailboxes `builder` opens. With a store, the bound is on open handles.
    pub fn with_builder(builder: MailboxBuilder, max_mailboxes: usize) -> Result<Self> {
        builder.validate()?;
        if max_mailboxes == 0 {
            return Err(Error::invalid("max_mailboxes", "it must be more than zero"));
        }
        Ok(Self::unchecked(builder, max_mailboxes))
    }

    fn unchecked(builder: MailboxBuilder, max_mailboxes: usize) -> Self {
        Self(Arc::new(Inner { builder, max_mailboxes, table: Mutex::new(Table::default()) }))
    }

    /// The mailbox of that name, made if need be. This does no I/O.
    pub fn get(&self, name: &str) -> Result<Mailbox> {
        let table = &mut *lock(&self.0.table);
        table.uses += 1;
        if let Some((mailbox, used)) = table.mailboxes.get_mut(name) {
            *used = table.uses;
            return Ok(mailbox.clone());
        }
        let mailbox = self.0.builder.open(name)?;
        if table.mailboxes.len() >= self.0.max_mailboxes && !table.make_room() {
            return Err(Error::RegistryFull { limit: self.0.max_mailboxes });
        }
        table.mailboxes.insert(mailbox.shared_name(), (mailbox.clone(), table.uses));
        Ok(mailbox)
    }

    /// The names of its mailboxes, sorted. With a store, those of all mailboxes in the store.
    pub fn names(&self) -> Result<Vec<String>> {
        if let Some(store) = self.0.builder.shared_store() {
            return Ok(store.names()?);
        }
        let mut names: Vec<String> =
            lock(&self.0.table).mailboxes.keys().map(|name| name.to_string()).collect();
        names.sort_unstable();
        Ok(names)
    }

    /// Removes a mailbox and hands back its undelivered mail, a batch in flight included. The next
    /// use of the name makes a new mailbox.
    ///
    /// In memory, a handle that is still held refuses mail from now on. With a store, it reaches
    /// the new mailbox, as any other process does.
    pub fn end(&self, name: &str) -> Result<Vec<Message>> {
        let known = lock(&self.0.table).mailboxes.remove(name);
        match known {
            Some((mailbox, _)) => mailbox.end(),
            None => self.0.builder.open(name)?.end(),
        }
    }
}

impl Table {
    /// Drops the older half of what can go, so that one pass pays for many new names.
    fn make_room(&mut self) -> bool {
        let disposable = self.mailboxes.values().filter(|(mailbox, _)| mailbox.is_disposable());
        let mut uses: Vec<u64> = disposable.map(|(_, used)| *used).collect();
        let Some(last) = uses.len().checked_sub(1) else { return false };
        let (_, &mut median, _) = uses.select_nth_unstable(last / 2);
        self.mailboxes.retain(|_, (mailbox, used)| *used > median || !mailbox.is_disposable());
        true
    }
}

/// A registry of mailboxes in memory, with the default policy.
impl Default for Registry {
    fn default() -> Self {
        Self::unchecked(Mailbox::builder(), Self::DEFAULT_MAX_MAILBOXES)
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Registry")
            .field("max_mailboxes", &self.0.max_mailboxes)
            .finish_non_exhaustive()
    }
}
