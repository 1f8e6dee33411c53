//! The small record that every operation on a mailbox reads.

use std::hash::{BuildHasher, RandomState};
use std::ops::{Add, Sub};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Counters, Message, Policy, Presence, Timestamp};

pub(crate) const TAG_DIGITS: usize = 12;

/// A mailbox's policy and totals. A store keeps it whole, through serde, and need not look inside.
/// Its serialised form is stored data: a new field needs a default.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Head {
    /// Random, so that a receipt cannot settle mail in another mailbox of the same name.
    pub epoch: u64,
    /// Random, and apart from the epoch, which receipts make public.
    pub tag: u64,
    /// The policy in force.
    pub policy: Arc<Policy>,
    /// Totals. `queued` is also the last `Seq` given out.
    pub counters: Counters,
    /// All pending mail.
    pub pending: Load,
    /// How many pending messages are urgent. Like `expiring`, it spares a look-up.
    pub urgent: usize,
    /// How many pending messages have a time to live.
    pub expiring: usize,
    /// The batch in flight.
    pub flight: Option<Flight>,
    /// The number of the last batch taken.
    pub batches: u64,
    /// The number of the last batch settled.
    pub settled_batch: u64,
    /// How many of the evictions the model has been told of.
    pub evictions_told: u64,
    /// Extra turns since a run last ended without one.
    pub wakes_in_a_row: usize,
    /// How many blocks the journal holds.
    pub journal_len: usize,
    /// When a taker last looked.
    pub last_read: Option<Timestamp>,
    /// Whether new mail is refused.
    pub closed: bool,
    /// The coding agent that reads it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub presence: Option<Box<Presence>>,
}

impl Head {
    pub(crate) fn new(policy: Arc<Policy>) -> Self {
        // The standard library's hash keys are random too, if less so across a fork.
        let random = || getrandom::u64().unwrap_or_else(|_| RandomState::new().hash_one(()));
        Self {
            epoch: random(),
            tag: random() >> (64 - 4 * TAG_DIGITS),
            policy,
            counters: Counters::default(),
            pending: Load::default(),
            urgent: 0,
            expiring: 0,
            flight: None,
            batches: 0,
            settled_batch: 0,
            evictions_told: 0,
            wakes_in_a_row: 0,
            journal_len: 0,
            last_read: None,
            closed: false,
            presence: None,
        }
    }

    pub(crate) fn in_flight(&self) -> Load {
        self.flight.as_ref().map_or_else(Load::default, |flight| flight.load)
    }

    pub(crate) fn evictions_untold(&self) -> u64 {
        self.counters.evicted.saturating_sub(self.evictions_told)
    }

    /// Whether a take could find anything to do.
    pub(crate) fn has_work(&self) -> bool {
        self.pending.messages > 0 || self.flight.is_some() || self.evictions_untold() > 0
    }

    pub(crate) fn shown_tag(&self) -> Option<String> {
        self.policy.tag.then(|| format!("{:0TAG_DIGITS$x}", self.tag))
    }
}

/// The batch in flight, without its entries.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Flight {
    /// The batch's number.
    pub batch: u64,
    /// When its lease ends.
    pub until: Timestamp,
    /// Its mail.
    pub load: Load,
    /// See [`TakeOptions::holder`](crate::TakeOptions::holder).
    pub holder: Option<Box<str>>,
}

/// An amount of mail.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Load {
    /// A number of messages.
    pub messages: usize,
    /// The sum of their [`Message::size`].
    pub bytes: usize,
}

/// One of a [`Load`]'s two figures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// The number of messages.
    Messages,
    /// Their bytes.
    Bytes,
}

impl Load {
    /// The load of one message.
    #[inline]
    pub fn of(message: &Message) -> Self {
        Self { messages: 1, bytes: message.size() }
    }

    /// One of the two figures.
    pub fn by(self, measure: Measure) -> usize {
        match measure {
            Measure::Messages => self.messages,
            Measure::Bytes => self.bytes,
        }
    }

    pub(crate) fn covers(self, other: Self) -> bool {
        self.messages >= other.messages && self.bytes >= other.bytes
    }
}

impl Add for Load {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { messages: self.messages + other.messages, bytes: self.bytes + other.bytes }
    }
}

/// Stops at zero.
impl Sub for Load {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            messages: self.messages.saturating_sub(other.messages),
            bytes: self.bytes.saturating_sub(other.bytes),
        }
    }
}
