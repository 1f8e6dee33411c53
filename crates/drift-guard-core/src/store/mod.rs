//! The seam between the rules and whatever holds the data.
//!
//! **Outside the public contract:** this module may change in any release.
//!
//! A store keeps records and answers a few ordered look-ups. It decides nothing: every policy is
//! applied by the core, inside one [`Store::transact`].

mod append;
mod feed;
mod head;
pub(crate) mod labels;
pub(crate) mod memory;
mod open_questions;
mod reach;
mod records;
mod trial;

use std::fmt::Debug;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

pub use append::{Allowance, Appended, Plain};
pub use feed::{Change, FEED_LENGTH, Feed, Happening, News, Place, Topics};
pub use head::{Files, Flight, Head, Line, Load, Log, Measure, ReturnLoan, Runs, TooLarge, Worker};
pub(crate) use head::{TAG_DIGITS, random};
pub use labels::{Labelled, UNSEEN};
pub use reach::Reach;
pub use records::{Conversation, Finished, Parked, Placement, word};
pub use trial::{Accused, Next, Trial};

use crate::{Attachment, Entry, Fate, Seq, StoreError, Timestamp, Undeliverable};

/// The result of a store's calls.
pub type StoreResult<T> = Result<T, StoreError>;

/// A transaction's work. It gets the stored head, or `None` for a mailbox that does not exist, and
/// says what to do with the head. It may be run more than once.
pub type Operation<'a> = dyn FnMut(Option<Head>, &mut dyn Ledger) -> StoreResult<Conclusion> + 'a;

/// Mailboxes shared between processes. Calls may block.
pub trait Store: Debug + Send + Sync {
    /// Runs `operation` on one mailbox, atomically and in isolation. On a conflict the store throws
    /// that run away, whatever it returned, and runs it again. An error undoes all its writes.
    fn transact(
        &self,
        mailbox: &str,
        intent: Intent,
        operation: &mut Operation<'_>,
    ) -> StoreResult<()>;

    /// Runs a send's `operation`, which gives way to other transactions. If the message is `plain`
    /// and the mailbox's [`Allowance`] covers it, the store may append it instead.
    fn send(
        &self,
        mailbox: &str,
        _plain: Option<Plain<'_>>,
        operation: &mut Operation<'_>,
    ) -> StoreResult<Option<Appended>> {
        self.transact(mailbox, Intent::Write, operation).map(|()| None)
    }

    /// False if its file, schema or first key is yet to be made, which any other call may do.
    fn is_made(&self) -> StoreResult<bool> {
        Ok(true)
    }

    /// The names of all mailboxes, sorted.
    fn names(&self) -> StoreResult<Vec<String>>;

    /// Up to `limit` names from `first` on, in byte order, at a cost that does not grow with the
    /// store. The default reads them all.
    fn names_from(&self, first: &str, limit: usize) -> StoreResult<Vec<String>> {
        Ok(self.names()?.into_iter().filter(|name| **name >= *first).take(limit).collect())
    }

    /// Up to `limit` of the [labels](Head::labels) that start with `prefix` and come after `after`,
    /// in order; and the store's time.
    fn labelled(
        &self,
        _prefix: &str,
        _after: Option<&Labelled>,
        _limit: usize,
    ) -> StoreResult<(Vec<Labelled>, Timestamp)> {
        Err(StoreError::new("this store keeps no labels"))
    }

    /// Up to `limit` items of the feed after `after`; with `None`, only its end. If there are none,
    /// this blocks for up to `wait`, which only one thread at a time asks for.
    ///
    /// The default has no feed, and says every 50 ms that anything may have changed.
    fn feed(&self, _after: Option<Place>, _limit: usize, wait: Duration) -> StoreResult<Feed> {
        std::thread::sleep(wait.min(Duration::from_millis(50)));
        Ok(Feed { changes: Vec::new(), end: Place::START, missed: true })
    }

    /// How the `drift-guard` command gets to it.
    fn reach(&self) -> Reach {
        Reach::Nowhere
    }

    /// Where it keeps the tokens of the HTTP servers, if it can.
    fn tokens(&self) -> Option<&dyn TokenTable> {
        None
    }
}

/// A small record for each name, which belongs to no mailbox. The store does not look inside.
pub trait TokenTable {
    /// Every name and its record, in any order.
    fn all(&self) -> StoreResult<Vec<(String, Vec<u8>)>>;

    /// Saves `record`, unless the name has one. Returns whether the name now has this record.
    fn add(&self, name: &str, record: &[u8]) -> StoreResult<bool>;

    /// Deletes the name's record, if it has one.
    fn remove(&self, name: &str) -> StoreResult<()>;
}

/// [`Store::names`], for a store that has its own [`Store::names_from`].
pub fn all_names(store: &(impl Store + ?Sized)) -> StoreResult<Vec<String>> {
    const NAMES_A_PAGE: usize = 1000;
    let mut names: Vec<String> = Vec::new();
    loop {
        let page = store.names_from(&name_after(names.last().map(|it| &**it)), NAMES_A_PAGE)?;
        let is_last = page.len() < NAMES_A_PAGE;
        names.extend(page);
        if is_last {
            return Ok(names);
        }
    }
}

/// Sorts after `name`, and before every other name that does: none has a control character.
pub fn name_after(name: Option<&str>) -> String {
    name.map(|name| format!("{name}\u{1}")).unwrap_or_default()
}

/// What can still be read of a damaged mailbox's mail, pending or on loan.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Salvage {
    /// By `Seq`.
    pub entries: Vec<Entry>,
    /// How many records of mail cannot be read.
    pub unreadable: usize,
}

/// A hint for choosing a lock. An operation may write, or not, under either.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    /// It usually changes nothing.
    Read,
    /// It usually changes something.
    Write,
    /// The agent's boundary: usually a read, and it should go before senders.
    Take,
    /// The mailbox is damaged. The operation gets no head, and may only salvage and erase.
    Salvage,
}

/// How a transaction ends.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "returned once and never stored")]
pub enum Conclusion {
    /// Nothing was written, and a mailbox that did not exist still does not.
    Unchanged,
    /// Keep the writes, and this head.
    Save(Head),
    /// Delete the mailbox and all that belongs to it.
    Erase,
}

/// A store's own handle on a pending entry (its `Seq`, say). Valid within one transaction, until
/// the entry is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(pub u64);

/// One of the four lines in which mail waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class {
    /// The user's mail, or all other. A name that is in both is two senders.
    pub users: bool,
    /// Urgent mail, or ordinary.
    pub urgent: bool,
}

impl Class {
    /// The class of `entry`.
    pub fn of(entry: &Entry) -> Self {
        Self { users: entry.is_users, urgent: entry.message.is_urgent() }
    }
}

/// A look-up of one pending entry.
///
/// A *lane* is one sender's pending mail of one class, by [`Entry::place`] or else `Seq`. The lanes of one class
/// stand in a *rotation*; a lane leaves it when it becomes empty.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "each variant describes its fields")]
pub enum Pick<'a> {
    /// The lowest `Seq` of that urgency.
    Oldest { urgent: bool },
    /// The first in the lane at the front of that rotation.
    InTurn(Class),
    /// The last in that lane.
    NewestOf { sender: &'a str, class: Class },
    /// That sender's entry with that key.
    Keyed { sender: &'a str, users: bool, key: &'a str },
    /// The entry with that digest.
    Digest(NonZeroU64),
    /// The earliest `expires_at`; of equals, the lowest `Seq`.
    NextToExpire,
    /// The entry with that number.
    Seq(Seq),
}

/// One mailbox's records during a transaction. Reads see the transaction's own writes.
pub trait Ledger {
    /// The time that all of the store's users share.
    fn now(&mut self) -> StoreResult<Timestamp>;

    /// Whether the head and these records show appended mail that is not saved among them yet.
    fn has_folded(&self) -> bool {
        false
    }

    /// Looks up a pending entry.
    fn find(&mut self, pick: Pick<'_>) -> StoreResult<Option<Slot>>;

    /// Reads an entry that [`find`](Self::find) gave.
    fn get(&mut self, slot: Slot) -> StoreResult<&Entry>;

    /// The first `limit` pending entries, by `Seq`.
    fn list(&mut self, limit: usize) -> StoreResult<Vec<Entry>>;

    /// The pending entries from `first` on, by `Seq`.
    fn list_from(&mut self, first: Seq) -> StoreResult<Vec<Entry>>;

    /// Changes a pending entry in nothing that orders it: its text, its digest and its flags.
    fn replace(&mut self, slot: Slot, entry: Entry) -> StoreResult<()>;

    /// Adds the newest entry. A new lane joins the back of its rotation. An entry with a `place`
    /// stands beside the one that it supersedes.
    ///
    /// The entry that it supersedes is removed just afterwards, so that the lane keeps its turn.
    /// For that moment two entries may share a key; the look-up belongs to the new one.
    fn push(&mut self, entry: Entry) -> StoreResult<()>;

    /// Adds entries that were taken, each lane's in their order. From the last to the first, each
    /// takes its place in its lane, and that lane moves to the front of its rotation.
    fn restore(&mut self, entries: Vec<Entry>) -> StoreResult<()>;

    /// Removes a pending entry.
    fn remove(&mut self, slot: Slot) -> StoreResult<Entry>;

    /// Moves the lane at the front of that rotation to the back.
    fn rotate(&mut self, class: Class) -> StoreResult<()>;

    /// What `sender` has pending, of both urgencies.
    fn load_of(&mut self, sender: &str, users: bool) -> StoreResult<Load>;

    /// The sender with the most pending by `measure`; of equals, the last name in byte order.
    fn heaviest(&mut self, measure: Measure, users: bool) -> StoreResult<Option<(Arc<str>, Load)>>;

    /// The entries in flight, as they were set; empty if there are none.
    fn flight(&mut self) -> StoreResult<Arc<[Entry]>>;

    /// What each of two senders has in flight.
    fn in_flight_of(&mut self, senders: [&str; 2]) -> StoreResult<[Load; 2]> {
        let flight = self.flight()?;
        Ok(senders.map(|sender| {
            let theirs = flight
                .iter()
                .map(|entry| &entry.message)
                .filter(|message| message.sender() == sender);
            theirs.fold(Load::default(), |sum, message| sum + Load::of(message))
        }))
    }

    /// Sets or clears the entries in flight. They are not pending: no look-up finds them.
    fn set_flight(&mut self, entries: Option<Arc<[Entry]>>) -> StoreResult<()>;

    /// The message that holds `id`.
    fn id_owner(&mut self, id: &str) -> StoreResult<Option<Seq>>;

    /// Gives `id`, which nothing holds, to a message.
    fn claim_id(&mut self, id: &str, owner: Seq) -> StoreResult<()>;

    /// Frees `id` if `owner` holds it.
    fn free_id(&mut self, id: &str, owner: Seq) -> StoreResult<()>;

    /// Appends a final fate to the history, then drops the oldest records beyond `keep`. A dropped
    /// record frees its `id`, as by [`free_id`](Self::free_id).
    fn remember(
        &mut self,
        seq: Seq,
        record: Finished,
        id: Option<&str>,
        keep: usize,
    ) -> StoreResult<()>;

    /// A fate from the history.
    fn recall(&mut self, seq: Seq) -> StoreResult<Option<Fate>>;

    /// Up to `limit` of the history's records from `first` on, by `Seq`, but for those that the first
    /// release wrote, which have only a fate.
    fn finished(&mut self, first: Seq, limit: usize) -> StoreResult<Vec<(Seq, Finished)>>;

    /// A message's attachments, as they were set.
    fn files(&mut self, seq: Seq) -> StoreResult<Vec<Attachment>>;

    /// Sets or deletes a message's attachments.
    fn set_files(&mut self, seq: Seq, files: Option<Vec<Attachment>>) -> StoreResult<()>;

    /// Notes that a message's attachments, which count for `bytes`, may be dropped.
    fn spare_files(&mut self, seq: Seq, bytes: usize) -> StoreResult<()>;

    /// Deletes the spare attachments with the lowest `Seq`, and says what they counted for.
    fn drop_oldest_spare_files(&mut self) -> StoreResult<Option<usize>>;

    /// The entries of a [`ReturnLoan`], as they were set.
    fn lent(&mut self, number: u64) -> StoreResult<Arc<[Entry]>>;

    /// Sets or clears the entries of a [`ReturnLoan`]. No look-up finds them.
    fn set_lent(&mut self, number: u64, entries: Option<Arc<[Entry]>>) -> StoreResult<()>;

    /// A conversation's blocks to put back, as they were set. The core keeps them bounded.
    fn conversation(&mut self, name: &str) -> StoreResult<Option<Conversation>>;

    /// Replaces or deletes a conversation's blocks to put back.
    fn set_conversation(&mut self, name: &str, new: Option<Conversation>) -> StoreResult<()>;

    /// The name and the last use of a conversation that no other was used before.
    fn idlest_conversation(&mut self) -> StoreResult<Option<(String, Timestamp)>>;

    /// What is parked, as it was set.
    fn parked(&mut self) -> StoreResult<Option<Parked>>;

    /// Sets or clears what is parked.
    fn set_parked(&mut self, parked: Option<Parked>) -> StoreResult<()>;

    /// The undeliverable messages, as they were set. The core keeps them bounded.
    fn undeliverable(&mut self) -> StoreResult<Vec<Undeliverable>>;

    /// Replaces the undeliverable messages.
    fn set_undeliverable(&mut self, messages: Vec<Undeliverable>) -> StoreResult<()>;

    /// Adds the newest event to the log.
    fn add_event(&mut self, number: u64, event: Happening) -> StoreResult<()>;

    /// Drops the oldest event.
    fn drop_event(&mut self, number: u64) -> StoreResult<()>;

    /// Those of the `limit` events from `first` on that this release knows, each with its number.
    fn events(&mut self, first: u64, limit: usize) -> StoreResult<Vec<(u64, Happening)>>;

    /// Keeps a finished message. The core keeps them bounded.
    fn keep(&mut self, entry: Entry) -> StoreResult<()>;

    /// A finished message, if it is kept.
    fn kept(&mut self, seq: Seq) -> StoreResult<Option<Entry>>;

    /// The kept messages from `first` on, by `Seq`.
    fn kept_from(&mut self, first: Seq) -> StoreResult<Vec<Entry>>;

    /// Removes the kept message with the lowest `Seq`.
    fn drop_oldest_kept(&mut self) -> StoreResult<Option<Entry>>;

    /// Adds `news` to the store's feed, if the transaction is saved. In memory, the caller does that.
    fn announce(&mut self, _news: &News) -> StoreResult<()> {
        Ok(())
    }

    /// Makes a save write the mailbox's labels, even if its head says that they have not changed.
    fn relabel(&mut self) {}

    /// Under [`Intent::Salvage`], reads the mail that can be read.
    fn salvage(&mut self) -> StoreResult<Salvage> {
        Ok(Salvage::default())
    }

    /// Fails if a record of the mail, or of an index to it, is damaged.
    fn check(&mut self) -> StoreResult<()> {
        Ok(())
    }
}
