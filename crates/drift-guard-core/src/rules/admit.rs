//! Whether a message gets in.

use std::borrow::Cow;
use std::hash::Hasher;
use std::num::NonZeroU64;
use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use super::Txn;
use crate::store::{Load, Pick, Slot, StoreResult};
use crate::{Dedup, Entry, Fate, Kind, Message, Refusal, Sent, Seq};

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

pub(super) type Admission = Result<Attempt, Refusal>;

/// What a sender does about a full mailbox under `block`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Patience {
    Waits,
    NeverWaits,
    HasWaited,
}

impl Txn<'_> {
    pub fn admit(
        &mut self,
        message: &Message,
        hops: u32,
        patience: Patience,
    ) -> StoreResult<Admission> {
        let admission = self.try_admit(message, hops, patience)?;
        match admission {
            Ok(Attempt::Sent(Sent::Duplicate(_))) => self.head.counters.duplicates += 1,
            Err(_) => self.head.counters.refused += 1,
            _ => {}
        }
        Ok(admission)
    }

    /// `entry` has the next number.
    pub(super) fn enqueue(&mut self, mut entry: Entry) -> StoreResult<Seq> {
        let seq = entry.seq;
        self.head.counters.queued = seq.0;
        (entry.sent_at, entry.is_users) = (Some(self.now()?), entry.message.kind() == Kind::User);
        if entry.message.is_question() {
            self.head.open_questions.note_sent(seq);
        }
        self.store_files(&mut entry)?;
        self.count_in(&entry)?;
        self.ledger.push(entry).map(|()| seq)
    }

    fn try_admit(
        &mut self,
        message: &Message,
        hops: u32,
        patience: Patience,
    ) -> StoreResult<Admission> {
        if self.head.closed {
            return Ok(Err(Refusal::Closed));
        }
        let (seq, mut message) = (Seq(self.head.counters.queued + 1), Cow::Borrowed(message));
        if let Some((agent, _)) = message.address() {
            let address = (agent.to_owned(), seq);
            message.to_mut().set_address(Some(address));
            self.fit_excerpts(message.to_mut());
        }
        let (message, is_users) = (&*message, message.kind() == Kind::User);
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
        if let Some(refusal) = self.too_large(message) {
            return Ok(Err(refusal));
        }
        let mut digest = if dedup == Dedup::Content { digest_of(message) } else { None };
        if let Some(slot) = self.find_digest(digest)? {
            let twin = self.ledger.get(slot)?;
            if same_content(&twin.message, message) {
                return Ok(Ok(Attempt::Sent(Sent::Duplicate(twin.seq))));
            }
            digest = None;
        }

        let superseded = self.find_keyed(message, is_users)?;
        let old = superseded.map(|slot| self.ledger.get(slot).cloned()).transpose()?;
        let replaced = old.as_ref().map(|old| &old.message);
        if let Some(refusal) = self.refuse_files(message, self.goes_first(is_users), replaced) {
            return Ok(Err(refusal));
        }
        let victims = match self.find_victims(
            message,
            replaced.map(Load::of).unwrap_or_default(),
            patience,
        )? {
            Continue(victims) => victims,
            Break(answer) => return Ok(answer),
        };

        let mut entry = Entry::new(seq, message.clone());
        entry.expires_at =
            message.ttl().map(|ttl| self.now().map(|now| now.plus(ttl))).transpose()?;
        (entry.digest, entry.hops) = (digest, hops);
        // Else a key that is refreshed at every step would never reach the front.
        let old = old.filter(|old| old.message.is_urgent() == message.is_urgent());
        entry.place = old.and_then(|old| NonZeroU64::new(old.place_in_line()));
        if let Some(id) = message.id().filter(|_| dedup != Dedup::Off) {
            self.ledger.claim_id(id, seq)?;
        }
        self.enqueue(entry)?;
        if let Some(slot) = superseded {
            self.discard(slot, Fate::Superseded)?;
        }
        self.evict(&victims, seq, is_users)?;
        if self.goes_first(is_users) {
            self.evict_for_user()?;
        }
        Ok(Ok(Attempt::Sent(Sent::Queued(seq))))
    }

    pub(super) fn find_keyed(
        &mut self,
        message: &Message,
        users: bool,
    ) -> StoreResult<Option<Slot>> {
        let pick = message.key().map(|key| Pick::Keyed { sender: message.sender(), users, key });
        pick.map_or(Ok(None), |pick| self.ledger.find(pick))
    }

    pub(super) fn find_digest(&mut self, digest: Option<NonZeroU64>) -> StoreResult<Option<Slot>> {
        digest.map_or(Ok(None), |digest| self.ledger.find(Pick::Digest(digest)))
    }
}

/// The key counts: "passed" about one job is news even while "passed" about another is pending.
pub(super) fn same_content(a: &Message, b: &Message) -> bool {
    a.sender() == b.sender()
        && a.text() == b.text()
        && a.key() == b.key()
        && (a.kind() == Kind::User) == (b.kind() == Kind::User)
}

/// Digests are stored, so the hash must never change. A collision only costs a missed duplicate.
///
/// A question, an answer or a message with a file is never the duplicate of another.
pub(super) fn digest_of(message: &Message) -> Option<NonZeroU64> {
    if message.has_notes() {
        return None;
    }
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(message.sender().as_bytes());
    hasher.write(&[0xff]);
    hasher.write(message.text().as_bytes());
    if let Some(key) = message.key() {
        hasher.write(&[0xff]);
        hasher.write(key.as_bytes());
    }
    if message.kind() == Kind::User {
        hasher.write(&[0xfe]);
    }
    Some(NonZeroU64::new(hasher.finish() >> 1).unwrap_or(NonZeroU64::MIN))
}
