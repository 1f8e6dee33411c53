//! Calling `transact.lua` for one transaction, and reading its answers.

use std::time::{Duration, Instant};

use drift_guard_core::store::StoreResult;
use drift_guard_core::{Seq, StoreError, StoreErrorKind, Timestamp};
use redis::Cmd;

use super::key_names::{self, CATALOG, FEED};
use super::nodes::{CallError, Nodes, again_if_dropped};
use super::scripts::TRANSACT;
use crate::failure::{damaged, other_format};
use crate::ledger::{Item, Span};
use crate::snapshot::ServerClock;

pub(super) const ID_BYTES: usize = 8;
/// No mailbox is at this version, so the script answers with the one that it is at.
pub(super) const NO_VERSION: &[u8] = b"?";
/// How long others wait for the next call of a transaction that has the turn, and so for a process
/// that died with it.
const FIRST_HOLD: Duration = Duration::from_millis(150);

/// Whether a call that is turned away asks for the turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wish {
    None,
    TurnIfBusy,
    Turn,
    /// None, and the mailbox may be damaged.
    Salvage,
}

/// An inbox that had room.
#[derive(Clone, Copy)]
pub(super) struct OpenInbox {
    pub epoch: u64,
    /// The last number that it had given out.
    pub last: u64,
}

pub(super) enum Answer {
    Done(Vec<Vec<u8>>),
    /// Turned away.
    Stale(State),
    /// Turned away, and another transaction has the turn.
    Wait {
        versions: Vec<u8>,
    },
    Appended {
        seq: Seq,
        must_fold: bool,
    },
    /// The inbox is not the one that an append knew of.
    Unsure,
}

/// A mailbox as the script reports it when it turns a call away.
pub(super) struct State {
    pub versions: Vec<u8>,
    pub root: Vec<u8>,
    pub inbox: Vec<Item>,
}

pub(super) struct Caller<'a> {
    pub nodes: &'a Nodes,
    keys: [String; 2],
    /// Random; the mailbox's version once this transaction is saved.
    pub id: [u8; ID_BYTES],
    pub began: Instant,
    pub wish: Wish,
    /// Turns go to the oldest, and this makes it seem older.
    pub head_start: Duration,
    pub hold: Duration,
    /// Whether its turn also keeps appends out.
    pub is_alone: bool,

    // From the answers so far.
    pub clock: ServerClock,
    pub has_turn: bool,
    pub has_misguessed: bool,
    pub open_inbox: Option<OpenInbox>,
    pub last_number: u64,
}

impl<'a> Caller<'a> {
    pub fn new(nodes: &'a Nodes, mailbox: &str) -> StoreResult<Self> {
        let id = getrandom::u64().map_err(|error| StoreError::new(error.to_string()))?;
        Ok(Self {
            nodes,
            keys: key_names::of(mailbox),
            id: id.to_be_bytes(),
            began: Instant::now(),
            wish: Wish::None,
            head_start: Duration::ZERO,
            hold: FIRST_HOLD,
            is_alone: false,
            clock: ServerClock::at(0),
            has_turn: false,
            has_misguessed: false,
            open_inbox: None,
            last_number: 0,
        })
    }

    /// The arguments that every action has. `is_store_wide` adds the catalog and the feed.
    pub fn command(
        &self,
        action: &str,
        seen: &[u8],
        last_seen: Option<u64>,
        is_store_wide: bool,
    ) -> Cmd {
        let keys = [&*self.keys[0], &self.keys[1], CATALOG, FEED];
        let mut command = TRANSACT.command(&keys[..if is_store_wide { 4 } else { 2 }]);
        command.arg(action).arg(seen).arg(&self.id[..]).arg(match self.wish {
            Wish::None => "",
            Wish::TurnIfBusy => "turn if busy",
            Wish::Turn => "turn",
            Wish::Salvage => "salvage",
        });
        command.arg((self.began.elapsed() + self.head_start).as_millis() as u64);
        command.arg(self.hold.as_millis() as u64).arg(self.is_alone).arg(or_empty(last_seen));
        command
    }

    /// The mailbox as it is now, or word that this transaction must wait for its turn.
    pub fn look(&mut self) -> StoreResult<Answer> {
        self.ask(&self.command("read", NO_VERSION, None, false))
    }

    /// For a call that is harmless to repeat.
    pub fn ask(&mut self, command: &Cmd) -> StoreResult<Answer> {
        again_if_dropped(|| self.call(command))?
    }

    /// For a call that must be applied once. If its connection breaks, this sends `repeat`, whose
    /// answer `is_clear` if it shows what became of the first. `None` if the keys are in two slots.
    pub fn write(
        &mut self,
        command: &Cmd,
        repeat: impl FnOnce(&Self) -> Cmd,
        is_clear: impl FnOnce(&Answer) -> bool,
    ) -> StoreResult<Option<Answer>> {
        let lost = match self.call(command) {
            Ok(answer) => return answer.map(Some),
            Err(CallError::CrossSlot) => return Ok(None),
            Err(CallError::Refused(error)) => return Err(error),
            Err(error @ CallError::Silent(_)) => return Err(maybe_saved(&error)),
            Err(error @ CallError::Dropped(_)) => error,
        };
        match self.call(&repeat(self)) {
            Err(CallError::CrossSlot) => Ok(None),
            Err(error) => Err(maybe_saved(&error)),
            Ok(Ok(answer)) if !is_clear(&answer) => Err(maybe_saved(&lost)),
            Ok(answer) => answer.map(Some),
        }
    }

    fn call(&mut self, command: &Cmd) -> Result<StoreResult<Answer>, CallError> {
        let began = Instant::now();
        let (status, now, token, last, mut details): (String, u64, Vec<u8>, u64, Vec<Vec<u8>>) =
            self.nodes.run_script(&self.keys[0], command, &TRANSACT)?;
        let with_turn = status.strip_suffix(", with the turn");
        let status = with_turn.unwrap_or(&status);
        (self.clock, self.last_number) = (ServerClock::at(now), last);
        self.hold = self.hold.max(began.elapsed().min(self.nodes.timeout() / 4) * 2);
        self.has_turn |= with_turn.is_some();
        self.has_misguessed |= status == "misguessed";
        let epoch = token.try_into().ok().map(u64::from_be_bytes);
        self.open_inbox = epoch.map(|epoch| OpenInbox { epoch, last });
        let take = std::mem::take;
        Ok(match (status, details.as_mut_slice()) {
            ("done", _) => Ok(Answer::Done(details)),
            ("format", [found]) => Err(other_format(found.escape_ascii())),
            ("wait", [versions]) => Ok(Answer::Wait { versions: take(versions) }),
            ("unsure", _) => Ok(Answer::Unsure),
            ("appended", [seq, fold @ ..]) => match number(seq) {
                Some(seq) => Ok(Answer::Appended { seq: Seq(seq), must_fold: !fold.is_empty() }),
                None => Err(damaged("the number of a new message is malformed")),
            },
            ("stale" | "misguessed", [versions, root, items @ ..]) => {
                let numbers = (last + 1).saturating_sub(items.len() as u64)..;
                let inbox = numbers.zip(items).map(|(seq, stored)| item(seq, stored)).collect();
                Ok(Answer::Stale(State { versions: take(versions), root: take(root), inbox }))
            }
            _ => Err(damaged("its format or version is missing")),
        })
    }
}

/// Reads an item as `inbox.lua` stores it. One that is malformed has no bytes, and fails later.
pub(super) fn item(seq: u64, stored: &[u8]) -> Item {
    let read = || {
        let (at, rest) = stored.get(ID_BYTES..)?.split_first_chunk()?;
        let (range_length, rest) = rest.get(size_of::<f64>()..)?.split_first_chunk()?;
        Some((f64::from_be_bytes(*at), rest.get(u32::from_be_bytes(*range_length) as usize..)?))
    };
    let (at, bytes) = read().unwrap_or_default();
    Item { seq: Seq(seq), at: Timestamp::from_millis(at as u64), bytes: bytes.to_vec() }
}

pub(super) fn number(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse().ok()
}

pub(super) fn or_empty(number: Option<u64>) -> String {
    number.map(|number| number.to_string()).unwrap_or_default()
}

/// A span as a sorted set's range, low end first.
pub(super) fn bounds(span: &Span) -> [Vec<u8>; 2] {
    [[b"[", &*span.start].concat(), [b"(", &*span.end].concat()]
}

fn maybe_saved(cause: &CallError) -> StoreError {
    StoreError::new(format!(
        "{cause}; the change may or may not have been saved (a message with an id is safe to send \
         again)"
    ))
    .with_kind(StoreErrorKind::MaybeSaved)
}
