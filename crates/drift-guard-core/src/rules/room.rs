//! Whether there is room for a message, and at whose cost.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use super::admit::{Admission, Attempt, Patience};
use super::{Txn, inconsistent};
use crate::store::{Class, Load, Measure, Pick, StoreResult};
use crate::{Eviction, Fate, Kind, Message, Overflow, Refusal, Seq, render};

const NO_LOAD: Load = Load { messages: 0, bytes: 0 };
const EVICTED: Fate = Fate::Evicted(Eviction::Overflow);

/// Whose mail is evicted to make room.
pub(super) enum Victims {
    None,
    Oldest,
    NewestOf(Arc<str>),
}

/// The limit that `shortage` is over, and its setting.
fn limit_of(shortage: Load) -> Option<(Measure, &'static str)> {
    match shortage {
        NO_LOAD => None,
        Load { bytes: 0, .. } => Some((Measure::Messages, "max_messages")),
        Load { .. } => Some((Measure::Bytes, "max_bytes")),
    }
}

impl Txn<'_> {
    /// Under `fair`, the user's mail is chosen first, and no other mail stands in its way.
    pub(super) fn goes_first(&self, is_users: bool) -> bool {
        is_users && self.head.policy.overflow == Overflow::Fair
    }

    /// How far past its limits the mailbox would be with `extra` more.
    pub(super) fn excess(&self, extra: Load) -> Load {
        self.head.pending + self.head.in_flight() + extra - self.head.limits()
    }

    /// As [`excess`](Self::excess), where for mail that goes first only the user's other mail counts.
    pub(super) fn shortage(&mut self, extra: Load, goes_first: bool) -> StoreResult<Load> {
        let excess = self.excess(extra);
        if !goes_first || excess == NO_LOAD {
            return Ok(excess);
        }
        let loans = self.loans()?;
        let users = loans.iter().flat_map(|entries| entries.iter()).filter(|entry| entry.is_users);
        let held = users.fold(self.head.line.users, |sum, entry| sum + Load::of(&entry.message));
        Ok(held + extra - self.head.limits())
    }

    /// Decides before anything is evicted, so that a refusal never costs another message.
    pub(super) fn find_victims(
        &mut self,
        message: &Message,
        freed: Load,
        patience: Patience,
    ) -> StoreResult<ControlFlow<Admission, Victims>> {
        let users = message.kind() == Kind::User;
        let needed = self.shortage(Load::of(message), self.goes_first(users))? - freed;
        let Some((measure, setting)) = limit_of(needed) else { return Ok(Continue(Victims::None)) };
        let refusal = match (self.head.policy.overflow, patience) {
            (Overflow::Block, Patience::Waits) => {
                let (block_timeout, next_change) =
                    (self.head.policy.block_timeout, self.next_change()?);
                return Ok(Break(Ok(Attempt::Full { block_timeout, next_change })));
            }
            (Overflow::Block, Patience::HasWaited) => Refusal::TimedOut { setting },
            (Overflow::DropOldest, _) if (self.head.pending - freed).covers(needed) => {
                return Ok(Continue(Victims::Oldest));
            }
            (Overflow::Fair, _) => match self.ledger.heaviest(measure, users)? {
                Some((name, _)) if *name == *message.sender() => Refusal::OverShare { setting },
                Some((name, load)) => {
                    let own =
                        self.ledger.load_of(message.sender(), users)? - freed + Load::of(message);
                    let [own_in_flight, their_in_flight] =
                        self.in_flight_of([message.sender(), &name])?;
                    if (load + their_in_flight).by(measure) <= (own + own_in_flight).by(measure) {
                        Refusal::OverShare { setting }
                    } else if load.covers(needed) {
                        return Ok(Continue(Victims::NewestOf(name)));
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

    /// Evicts until `newcomer` has room: ordinary mail first, and never the newcomer itself.
    pub(super) fn evict(
        &mut self,
        victims: &Victims,
        newcomer: Seq,
        users: bool,
    ) -> StoreResult<()> {
        for urgent in [false, true] {
            let pick = match victims {
                Victims::None => return Ok(()),
                Victims::Oldest => Pick::Oldest { urgent },
                Victims::NewestOf(sender) => {
                    Pick::NewestOf { sender, class: Class { users, urgent } }
                }
            };
            while let Some(slot) = self.ledger.find(pick)?
                && self.ledger.get(slot)?.seq != newcomer
            {
                self.discard(slot, EVICTED)?;
                if self.shortage(NO_LOAD, self.goes_first(users))? == NO_LOAD {
                    return Ok(());
                }
            }
        }
        Err(inconsistent())
    }

    /// Evicts the heaviest peers' mail until the mailbox is within its limits again. Mail in flight
    /// cannot be evicted, so by that much it may stay over them.
    pub(super) fn evict_for_user(&mut self) -> StoreResult<()> {
        while let Some((measure, _)) = limit_of(self.excess(NO_LOAD))
            && let Some((sender, _)) = self.ledger.heaviest(measure, false)?
        {
            let newest =
                |urgent| Pick::NewestOf { sender: &sender, class: Class { users: false, urgent } };
            let slot = match self.ledger.find(newest(false))? {
                Some(slot) => slot,
                None => self.ledger.find(newest(true))?.ok_or_else(inconsistent)?,
            };
            self.discard(slot, EVICTED)?;
        }
        Ok(())
    }

    /// Cuts the texts attached to a message that is too large. They then take half of the room that
    /// its own text leaves, so that other mail can go beside it.
    pub(super) fn fit_excerpts(&self, message: &mut Message) {
        if message.attachments().is_empty() || self.too_large(message).is_none() {
            return;
        }
        let (policy, mut bare) = (&self.head.policy, message.clone());
        bare.shorten_excerpts_until(|_| false);
        let half = render::worst_case_bytes(&bare, policy).midpoint(self.head.boundary_limit());
        let most = bare.size().midpoint(policy.max_bytes);
        message.shorten_excerpts_until(|it| {
            it.size() <= most && render::worst_case_bytes(it, policy) <= half
        });
    }

    pub(super) fn too_large(&self, message: &Message) -> Option<Refusal> {
        let (policy, limit) = (&self.head.policy, self.head.boundary_limit());
        if message.has_notes() || !render::surely_fits(Load::of(message), limit) {
            // Text that is too long before it is escaped is refused without being read.
            let text = message.text().len();
            let is_far_over = text > limit.saturating_mul(16);
            let bytes = if is_far_over { text } else { render::worst_case_bytes(message, policy) };
            // Advice to raise the setting must not lead to a message that the reader cannot carry.
            match self.head.reader_limit {
                Some(limit) if bytes > limit => {
                    return Some(Refusal::TooLarge { bytes, limit, setting: Refusal::READER });
                }
                _ if bytes > limit => {
                    return Some(Refusal::TooLarge { bytes, limit, setting: "boundary_bytes" });
                }
                _ => {}
            }
        }
        let (bytes, limit) = (message.size(), policy.max_bytes);
        (bytes > limit).then_some(Refusal::TooLarge { bytes, limit, setting: "max_bytes" })
    }
}
