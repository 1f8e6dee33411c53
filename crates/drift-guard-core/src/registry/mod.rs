//! Mailboxes by name.

mod broadcast;
mod claims;
mod events;
mod log;
mod prune;
mod table;

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Instant;

pub use log::Log;
pub use prune::Pruned;
use table::Table;

use crate::store::name_after;
use crate::sync::{Mutex, lock};
use crate::{Error, Mailbox, MailboxBuilder, Message, Neighbours, Policy, Result, fork};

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
    chores_done: Mutex<Option<Instant>>,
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
        Self(Arc::new_cyclic(|inner| {
            let builder = builder.with_own_board().neighbours(Arc::new(Members(inner.clone())));
            Inner { builder, max_mailboxes, table: Mutex::default(), chores_done: Mutex::default() }
        }))
    }

    /// Makes no mailbox in memory, and takes no place in the table.
    fn find(&self, name: &str) -> Option<Mailbox> {
        let held = self.with_table(|table| table.peek(name).cloned());
        held.or_else(|| self.0.builder.shared_store().and_then(|_| self.0.builder.open(name).ok()))
    }

    fn with_table<T>(&self, work: impl FnOnce(&mut Table) -> T) -> T {
        let _no_fork = self.0.builder.shared_store().map(|_| fork::hold());
        work(&mut lock(&self.0.table))
    }

    /// The mailbox of that name, made if need be. This does no I/O.
    pub fn get(&self, name: &str) -> Result<Mailbox> {
        self.with_table(|table| {
            if let Some(mailbox) = table.get(name) {
                return Ok(mailbox.clone());
            }
            let mailbox = self.0.builder.open(name)?;
            if !mailbox.is_shared() {
                mailbox.note_use()?;
                if let Some(idle) = self.0.builder.forget_after() {
                    table.let_old_ones_go(|it| it.is_unused_for(idle, false).unwrap_or(false));
                }
            }
            if table.len() >= self.0.max_mailboxes && !table.make_room() {
                return Err(Error::RegistryFull { limit: self.0.max_mailboxes });
            }
            table.insert(mailbox.clone());
            Ok(mailbox)
        })
    }

    /// The names of its mailboxes, sorted. With a store, those of all mailboxes in the store.
    pub fn names(&self) -> Result<Vec<String>> {
        let Some(store) = self.0.builder.shared_store() else {
            return self.names_after(None, usize::MAX);
        };
        let _no_fork = fork::hold();
        Ok(store.names()?)
    }

    /// A page of [`names`](Self::names): the first `limit` that sort after `after`. On a store its
    /// cost does not grow with the number of mailboxes.
    pub fn names_after(&self, after: Option<&str>, limit: usize) -> Result<Vec<String>> {
        let first = name_after(after);
        if let Some(store) = self.0.builder.shared_store() {
            let _no_fork = fork::hold();
            return Ok(store.names_from(&first, limit)?);
        }
        let mut names: Vec<Arc<str>> =
            self.with_table(|table| table.mailboxes().map(Mailbox::shared_name).collect());
        names.retain(|name| **name >= *first);
        names.sort_unstable();
        Ok(names.iter().take(limit).map(|name| name.to_string()).collect())
    }

    /// In memory, has its mailboxes report their changes from now on.
    fn turn_board_on(&self) {
        let Some(board) = self.0.builder.board() else { return };
        self.with_table(|table| {
            if !board.is_on() {
                board.turn_on();
                table.mailboxes().for_each(Mailbox::post_to_board);
            }
        });
    }

    /// Removes a mailbox and hands back its undelivered mail, a batch in flight included. The next
    /// use of the name makes a new mailbox.
    ///
    /// In memory, a handle that is still held refuses mail from now on. With a store, it reaches
    /// the new mailbox, as any other process does.
    pub fn end(&self, name: &str) -> Result<Vec<Message>> {
        match self.with_table(|table| table.remove(name)) {
            Some(mailbox) => mailbox.end(),
            None => self.0.builder.open(name)?.end(),
        }
    }
}

/// A registry as its own mailboxes see it, which must not keep it alive.
#[derive(Debug)]
struct Members(Weak<Inner>);

impl Neighbours for Members {
    fn open(&self, name: &str) -> Option<Result<Mailbox>> {
        Some(Registry(self.0.upgrade()?).get(name))
    }

    fn find(&self, name: &str) -> Option<Mailbox> {
        Registry(self.0.upgrade()?).find(name)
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
