//! The keys of a mailbox's records. They sort as bytes, and are part of the stored format.
//!
//! An index's key ends with the entry that it points to. Each is therefore unique, and can be
//! deleted without being read first.

use std::borrow::Cow;
use std::num::NonZeroU64;

use drift_guard_core::store::{Class, Measure, Slot};
use drift_guard_core::{Entry, Seq, Timestamp};
use sha2::{Digest, Sha256};

pub(crate) type Key = Vec<u8>;

pub(super) const LENT: &[u8] = b"a";
pub(super) const FLIGHT: &[u8] = b"b";
pub(super) const EVENTS: &[u8] = b"e";
pub(super) const FATES: &[u8] = b"f";
pub(super) const HISTORY: &[u8] = b"h";
/// Sorts just after the newest ordinary entry, so that a send usually changes one SQLite page.
pub(crate) const ROOT: &[u8] = b"n";
pub(super) const PARKED: &[u8] = b"p";
pub(super) const UNDELIVERABLE: &[u8] = b"q";
pub(super) const KEPT: &[u8] = b"t";
pub(super) const USES: &[u8] = b"u";
pub(super) const EXPIRIES: &[u8] = b"x";
pub(super) const SPARE_FILES: &[u8] = b"y";

/// The keys from `start` up to, and not including, `end`.
#[derive(Clone, Debug)]
pub(crate) struct Span {
    pub start: Key,
    pub end: Key,
}

impl Span {
    pub fn only(key: &[u8]) -> Self {
        Self { start: key.to_vec(), end: after(key) }
    }

    /// Every key that starts with `prefix`.
    pub fn under(prefix: &[u8]) -> Self {
        let last =
            prefix.iter().rposition(|&byte| byte != u8::MAX).expect("keys start with a letter");
        let mut end = prefix[..=last].to_vec();
        end[last] += 1;
        Self { start: prefix.to_vec(), end }
    }
}

/// The least key above `key`.
pub(super) fn after(key: &[u8]) -> Key {
    [key, &[0]].concat()
}

pub(super) fn numbered(prefix: &[u8], number: u64) -> Key {
    [prefix, &number.to_be_bytes()].concat()
}

/// The number that [`numbered`] appended.
pub(super) fn number_of(key: &[u8]) -> u64 {
    key.last_chunk().copied().map_or(0, u64::from_be_bytes)
}

/// Ends `text` with a byte that UTF-8 never uses, so that no name is a prefix of another.
fn named(prefix: &[u8], text: &str) -> Key {
    [prefix, text.as_bytes(), &[u8::MAX]].concat()
}

fn class(urgent: bool) -> u8 {
    if urgent { b'!' } else { b'.' }
}

pub(super) fn slot(seq: Seq, urgent: bool) -> Slot {
    Slot(seq.0 << 1 | u64::from(urgent))
}

pub(super) fn slot_of(entry: &Entry) -> Slot {
    slot(entry.seq, entry.message.is_urgent())
}

pub(super) fn entries(urgent: bool) -> Key {
    vec![b'm', class(urgent)]
}

/// The entries of one urgency from `seq` on.
pub(super) fn entries_from(seq: Seq, urgent: bool) -> Span {
    Span { start: entry(slot(seq, urgent)), ..Span::under(&entries(urgent)) }
}

pub(super) fn entry(slot: Slot) -> Key {
    numbered(&entries(slot.0 & 1 == 1), slot.0)
}

pub(super) fn lent(number: u64) -> Key {
    numbered(LENT, number)
}

/// A conversation's name can be of any length, and a Postgres index entry cannot.
fn bounded(name: &str) -> Cow<'_, str> {
    const LONGEST: usize = 1024;
    if name.len() <= LONGEST {
        return name.into();
    }
    format!("{}{:x}", &name[..name.ceil_char_boundary(LONGEST)], Sha256::digest(name)).into()
}

pub(super) fn conversation(name: &str) -> Key {
    named(b"c", &bounded(name))
}

pub(super) fn last_use(name: &str, at: Timestamp) -> Key {
    named(&numbered(USES, at.as_millis()), &bounded(name))
}

pub(super) fn digest(digest: NonZeroU64) -> Key {
    numbered(b"d", digest.get())
}

pub(super) fn expiry(at: Timestamp) -> Key {
    numbered(EXPIRIES, at.as_millis())
}

pub(super) fn fate(seq: Seq) -> Key {
    numbered(FATES, seq.0)
}

pub(super) fn files(seq: Seq) -> Key {
    numbered(b"z", seq.0)
}

pub(super) fn id(id: &str) -> Key {
    named(b"i", id)
}

/// The user's senders have the same records as the others, under a capital letter.
fn letter(letter: u8, users: bool) -> u8 {
    if users { letter.to_ascii_uppercase() } else { letter }
}

pub(super) fn keyed(sender: &str, users: bool, key: &str) -> Key {
    named(&named(&[letter(b'k', users)], sender), key)
}

pub(super) fn lane(sender: &str, Class { users, urgent }: Class) -> Key {
    named(&[letter(b'l', users), class(urgent)], sender)
}

/// An entry that has taken over another's place sorts by that one's slot, and ends with its own.
pub(super) fn in_lane(entry: &Entry) -> Key {
    let class = Class::of(entry);
    let place = entry.place.map(|place| slot(Seq(place.get()), class.urgent));
    let slots = place.into_iter().chain([slot_of(entry)]);
    slots.fold(lane(entry.message.sender(), class), |key, slot| numbered(&key, slot.0))
}

pub(super) fn rotation(Class { users, urgent }: Class) -> Key {
    vec![letter(b'r', users), class(urgent)]
}

/// Flipping the sign bit makes negative turns sort first.
pub(super) fn turn(class: Class, turn: i64) -> Key {
    numbered(&rotation(class), (turn ^ i64::MIN).cast_unsigned())
}

pub(super) fn sender(name: &str, users: bool) -> Key {
    named(&[letter(b's', users)], name)
}

pub(super) fn ranking(measure: Measure, users: bool) -> Key {
    vec![letter(b'w', users), if measure == Measure::Bytes { b'b' } else { b'm' }]
}

pub(super) fn rank(measure: Measure, users: bool, amount: usize, sender: &str) -> Key {
    [&numbered(&ranking(measure, users), amount as u64), sender.as_bytes()].concat()
}
