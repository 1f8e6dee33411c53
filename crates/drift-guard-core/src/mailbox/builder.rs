//! Opening a mailbox.

use std::sync::Arc;
use std::time::Duration;

use super::{Backend, Inner, Mailbox, Neighbours};
use crate::message::check_label;
use crate::rules::Outside;
use crate::signal::Signal;
use crate::store::memory::Board;
use crate::store::{Feed, Labelled, Place, Store};
use crate::waiting::Source;
use crate::{Clock, Error, Policy, Presence, Result, Timestamp, fork, listener};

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
    neighbours: Option<Arc<dyn Neighbours>>,
    /// A registry's, if its mailboxes are in memory.
    board: Option<Arc<Board>>,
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
        self.outside.reach = store.reach();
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

    /// Gives the way to open the mailbox that an answer goes to. Outside the public contract.
    #[doc(hidden)]
    pub fn neighbours(mut self, neighbours: Arc<dyn Neighbours>) -> Self {
        self.neighbours = Some(neighbours);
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

    pub(crate) fn forget_after(&self) -> Option<Duration> {
        self.policy.forget_after
    }

    pub(crate) fn open_unchecked(&self, name: &str) -> Mailbox {
        let policy = self.policy.clone();
        let last_seen = super::LastSeen::new(&policy, self.store.is_none() || self.policy_given);
        let backend = match &self.store {
            Some(store) => Backend::shared(store.clone(), policy, self.policy_given),
            None => Backend::local(policy, self.board.clone()),
        };
        let (outside, signal) = (self.outside.clone(), Signal::default());
        let neighbours = self.neighbours.clone();
        Mailbox(Arc::new(Inner {
            name: name.into(),
            backend,
            outside,
            neighbours,
            signal,
            last_seen,
        }))
    }

    /// Opens the other mailboxes of the store that `mailbox` is in, with no policy.
    pub(super) fn beside(mailbox: &Mailbox) -> Self {
        Self {
            store: mailbox.store().cloned(),
            outside: mailbox.0.outside.clone(),
            ..Self::default()
        }
    }
}

/// What spans all of its mailboxes: the store's, or in memory a board's.
impl MailboxBuilder {
    pub(crate) fn with_own_board(self) -> Self {
        Self { board: self.store.is_none().then(|| Arc::new(Board::new())), ..self }
    }

    pub(crate) fn board(&self) -> Option<&Board> {
        self.board.as_deref()
    }

    fn all(&self) -> All<'_> {
        match (&self.store, &self.board) {
            (Some(store), _) => All::Store(store),
            (None, board) => All::Board(board.as_ref().expect("a registry in memory has a board")),
        }
    }

    pub(crate) fn changes(&self) -> Source {
        match self.all() {
            All::Board(board) => Source::Memory(board.clone()),
            All::Store(store) => Source::Store {
                store: store.clone(),
                mailbox: listener::ANY_MAILBOX.into(),
                has_own_clock: self.outside.clock.is_some(),
            },
        }
    }

    pub(crate) fn feed(&self, after: Option<Place>, limit: usize) -> Result<Feed> {
        match self.all() {
            All::Board(board) => Ok(board.feed(after, limit)),
            All::Store(store) => {
                let _no_fork = fork::hold();
                Ok(store.feed(after, limit, Duration::ZERO)?)
            }
        }
    }

    pub(crate) fn labelled(
        &self,
        prefix: &str,
        after: Option<&Labelled>,
        limit: usize,
    ) -> Result<(Vec<Labelled>, Timestamp)> {
        let (labels, now) = match self.all() {
            All::Board(board) => (board.due(after, limit), Timestamp::now()),
            All::Store(store) => {
                let _no_fork = fork::hold();
                store.labelled(prefix, after, limit)?
            }
        };
        Ok((labels, self.outside.clock.as_ref().map_or(now, |clock| clock.now())))
    }
}

enum All<'a> {
    Store(&'a Arc<dyn Store>),
    Board(&'a Arc<Board>),
}
