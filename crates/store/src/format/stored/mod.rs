//! The stored forms of the types that users also write or read.
//!
//! A user's typo must be refused, and a later release's addition must not: these forms pass over
//! unknown fields, read an unknown word as a safe stand-in, and validate nothing.

mod blocks;
mod fates;
mod mail;
mod policy;

use std::time::Duration;

pub(crate) use blocks::{Conversation, Parked, Placement};
pub(crate) use fates::{Event, Finished, News};
pub(crate) use mail::{Attachment, Entry, Message, Undeliverable};
pub(crate) use policy::Policy;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A duration, stored as `1m 30s`.
#[derive(Clone, Copy)]
struct Span(Duration);

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&humantime::format_duration(self.0))
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        humantime::parse_duration(&String::deserialize(from)?).map(Self).map_err(de::Error::custom)
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Most mail is a first hop, which is not written.
fn later_hop(hops: u32) -> Option<u32> {
    (hops != 1).then_some(hops)
}

/// Converts a list to or from its stored form.
pub(crate) fn each<A, B: From<A>>(items: impl IntoIterator<Item = A>) -> Vec<B> {
    items.into_iter().map(B::from).collect()
}
