//! Whether a message gets in, and at whose cost.

use std::hash::Hasher;
use std::num::NonZeroU64;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::time::Duration;

use super::{Txn, inconsistent};
use crate::store::{Load, Measure, Pick, Slot, StoreResult};
use crate::{
    Dedup, Entry, Eviction, Fate, Message, Overflow, Policy, Refusal, Sent, Seq, Timestamp, render,
};

/// A try at sending that was not refused.
#[derive(Debug)]
pub(crate) enum Attempt {
    Sent(Sent),
    /// Under `block`: nothing was changed or counted; try again when there may be room.
    Full {
        block_timeout: Duration,
        next_change: Option<Duration>,
    },
}

type Admission = Result<Attempt, Refusal>;

/// What a sender does about a full mailbox under `block`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Patience {
    Waits,
    NeverWaits,
    HasWaited,
}

/// Who pays for the room that a message needs.
enum Payer {
    Nobody,
    Oldest,
    NewestOf(Arc<str>),
}

impl Txn<'_> {
    pub fn admit(&mut self, message: &Message, patience: Patience) -> StoreResult<Admission> {
        let admission = self.try_admit(message, patience)?;
        match admission {
            Ok(Attempt::Sent(Sent::Duplicate(_))) => self.head.counters.duplicates += 1,
            Err(_) => self.head.counters.refused += 1,
            _ => {}
        }
        Ok(admission)
    }

    pub(super) fn enqueue(
        &mut self,
        message: &Message,
        expires_at: Option<Timestamp>,
        digest: Option<NonZeroU64>,
    ) -> StoreResult<Seq> {
        let (message, sent_at) = (message.clone(), Some(self.now()?));
        self.head.counters.queued += 1;
        let seq = Seq(self.head.counters.queued);
        let entry = Entry { seq, message, sent_at, expires_at, digest, repeat: false };
        self.count_in(&entry)?;
        self.ledger.push(entry).map(|()| seq)
    }

    fn try_admit(&mut self, message: &Message, patience: Patience) -> StoreResult<Admission> {
        if self.head.closed {
            return Ok(Err(Refusal::Closed));
        }
        let load = Load::of(message);
        // The lease matters to a send only when room is short.
        if self.excess(load) == Load::default() {
            self.expire()?
        } else {
            self.catch_up()?
        }

        let dedup = self.head.policy.dedup;
        if let Some(id) = message.id().filter(|_| dedup != Dedup::Off)
            && let Some(seq) = self.ledger.id_owner(id)?
        {
            return Ok(Ok(Attempt::Sent(Sent::Duplicate(seq))));
        }
        if let Some(refusal) = too_large(message, &self.head.policy) {
            return Ok(Err(refusal));
        }
        let mut digest = (dedup == Dedup::Content).then(|| digest_of(message));
        if let Some(slot) = self.find_digest(digest)? {
            let twin = self.ledger.get(slot)?;
            if same_content(&twin.message, message) {
                return Ok(Ok(Attempt::Sent(Sent::Duplicate(twin.seq))));
            }
            digest = None;
        }

        let superseded = self.find_keyed(message)?;
        let freed = match superseded {
            Some(slot) => Load::of(&self.ledger.get(slot)?.message),
            None => Load::default(),
        };
        let payer = match self.find_payer(message, freed, patience)? {
            Continue(payer) => payer,
            Break(answer) => return Ok(answer),
        };

        let expires_at =
            message.ttl().map(|ttl| self.now().map(|now| now.plus(ttl))).transpose()?;
        if let Some(id) = message.id().filter(|_| dedup != Dedup::Off) {
            self.ledger.claim_id(id, Seq(self.head.counters.queued + 1))?;
        }
        let seq = self.enqueue(message, expires_at, digest)?;
        if let Some(slot) = superseded {
            self.discard(slot, Fate::Superseded)?;
        }
        self.evict(&payer, seq)?;
        Ok(Ok(Attempt::Sent(Sent::Queued(seq))))
    }

    /// How far past its limits the mailbox would be with `extra` more.
    fn excess(&self, extra: Load) -> Load {
        let limits =
            Load { messages: self.head.policy.max_messages, bytes: self.head.policy.max_bytes };
        self.head.pending + self.head.in_flight() + extra - limits
    }

    /// Decides before anything is evicted, so that a refusal never costs another message.
    fn find_payer(
        &mut self,
        message: &Message,
        freed: Load,
        patience: Patience,
    ) -> StoreResult<ControlFlow<Admission, Payer>> {
        let needed = self.excess(Load::of(message)) - freed;
        let (measure, setting) = match needed {
            Load { messages: 0, bytes: 0 } => return Ok(Continue(Payer::Nobody)),
            Load { bytes: 0, .. } => (Measure::Messages, "max_messages"),
            Load { .. } => (Measure::Bytes, "max_bytes"),
        };
        let refusal = match (self.head.policy.overflow, patience) {
            (Overflow::Block, Patience::Waits) => {
                let (block_timeout, next_change) =
                    (self.head.policy.block_timeout, self.next_change()?);
                return Ok(Break(Ok(Attempt::Full { block_timeout, next_change })));
            }
            (Overflow::Block, Patience::HasWaited) => Refusal::TimedOut { setting },
            (Overflow::DropOldest, _) if (self.head.pending - freed).covers(needed) => {
                return Ok(Continue(Payer::Oldest));
            }
            (Overflow::Fair, _) => match self.ledger.heaviest(measure)? {
                Some((name, _)) if *name == *message.sender() => Refusal::OverShare { setting },
                Some((name, load)) => {
                    let own = self.ledger.load_of(message.sender())? - freed + Load::of(message);
                    let [own_in_flight, their_in_flight] =
                        self.in_flight_of([message.sender(), &name])?;
                    if (load + their_in_flight).by(measure) <= (own + own_in_flight).by(measure) {
                        Refusal::OverShare { setting }
                    } else if load.covers(needed) {
                        return Ok(Continue(Payer::NewestOf(name)));
                    } else {
                        Refusal::Full { setting }
                    }
                }
                None => Refusal::Full { setting },
            },
            _ => Refusal::Full { setting },
        };
        Ok(Break(Err(refusal)))
    }

    fn in_flight_of(&mut self, senders: [&str; 2]) -> StoreResult<[Load; 2]> {
        if self.head.flight.is_none() {
            return Ok(Default::default());
        }
        self.ledger.in_flight_of(senders)
    }

    /// Evicts until the mailbox is within its limits: ordinary mail first, never `newcomer`.
    fn evict(&mut self, payer: &Payer, newcomer: Seq) -> StoreResult<()> {
        for urgent in [false, true] {
            let pick = match payer {
                Payer::Nobody => return Ok(()),
                Payer::Oldest => Pick::Oldest { urgent },
                Payer::NewestOf(sender) => Pick::NewestOf { sender, urgent },
            };
            while let Some(slot) = self.ledger.find(pick)?
                && self.ledger.get(slot)?.seq != newcomer
            {
                self.discard(slot, Fate::Evicted(Eviction::Overflow))?;
                if self.excess(Load::default()) == Load::default() {
                    return Ok(());
                }
            }
        }
        Err(inconsistent())
    }

    pub(super) fn find_keyed(&mut self, message: &Message) -> StoreResult<Option<Slot>> {
        message
            .key()
            .map_or(Ok(None), |key| self.ledger.find(Pick::Keyed { sender: message.sender(), key }))
    }

    pub(super) fn find_digest(&mut self, digest: Option<NonZeroU64>) -> StoreResult<Option<Slot>> {
        digest.map_or(Ok(None), |digest| self.ledger.find(Pick::Digest(digest)))
    }
}

fn too_large(message: &Message, policy: &Policy) -> Option<Refusal> {
    let size = message.size();
    if !render::surely_fits(Load::of(message), policy.boundary_bytes) {
        // Text that is too long before it is escaped is refused without being read.
        let text = message.text().len();
        let bytes = if text > policy.boundary_bytes.saturating_mul(16) {
            text
        } else {
            render::worst_case_bytes(message, policy)
        };
        if bytes > policy.boundary_bytes {
            return Some(Refusal::TooLarge {
                bytes,
                limit: policy.boundary_bytes,
                setting: "boundary_bytes",
            });
        }
    }
    (size > policy.max_bytes).then_some(Refusal::TooLarge {
        bytes: size,
        limit: policy.max_bytes,
        setting: "max_bytes",
    })
}

/// The key counts: "passed" about one job is news even while "passed" about another is pending.
pub(super) fn same_content(a: &Message, b: &Message) -> bool {
    a.sender() == b.sender() && a.text() == b.text() && a.key() == b.key()
}

/// Digests are stored, so the hash must never change. A collision only costs a missed duplicate.
fn digest_of(message: &Message) -> NonZeroU64 {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(message.sender().as_bytes());
    hasher.write(&[0xff]);
    hasher.write(message.text().as_bytes());
    if let Some(key) = message.key() {
        hasher.write(&[0xff]);
        hasher.write(key.as_bytes());
    }
    NonZeroU64::new(hasher.finish() >> 1).unwrap_or(NonZeroU64::MIN)
}
