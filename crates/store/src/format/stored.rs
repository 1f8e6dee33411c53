//! The stored forms of the types that users also write or read.
//!
//! A user's typo must be refused, and a later release's addition must not: these forms pass over
//! unknown fields, read an unknown word as a safe stand-in, and validate nothing.

use std::borrow::Cow;
use std::num::NonZeroU64;
use std::time::Duration;

use drift_guard_core::store::{self, word};
use drift_guard_core::{
    self as core, Dedup, Eviction, Kind, Leftover, Overflow, Receipt, Seq, Site, Timestamp,
};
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

#[derive(Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Policy {
    max_messages: usize,
    max_bytes: usize,
    boundary_bytes: usize,
    #[serde(deserialize_with = "word")]
    overflow: Overflow,
    #[serde(deserialize_with = "word")]
    dedup: Dedup,
    #[serde(deserialize_with = "word")]
    site: Site,
    #[serde(deserialize_with = "word")]
    leftover: Leftover,
    tag: bool,
    lease: Span,
    block_timeout: Span,
    max_wakes: usize,
    history: usize,
    log_bytes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    forget_after: Option<Span>,
}

impl Default for Policy {
    fn default() -> Self {
        Self::from(&core::Policy::default())
    }
}

impl From<&core::Policy> for Policy {
    fn from(policy: &core::Policy) -> Self {
        Self {
            max_messages: policy.max_messages,
            max_bytes: policy.max_bytes,
            boundary_bytes: policy.boundary_bytes,
            overflow: policy.overflow,
            dedup: policy.dedup,
            site: policy.site,
            leftover: policy.leftover,
            tag: policy.tag,
            lease: Span(policy.lease),
            block_timeout: Span(policy.block_timeout),
            max_wakes: policy.max_wakes,
            history: policy.history,
            log_bytes: policy.log_bytes,
            forget_after: policy.forget_after.map(Span),
        }
    }
}

impl From<&Policy> for core::Policy {
    fn from(stored: &Policy) -> Self {
        Self::default()
            .with_max_messages(stored.max_messages)
            .with_max_bytes(stored.max_bytes)
            .with_boundary_bytes(stored.boundary_bytes)
            .with_overflow(stored.overflow)
            .with_dedup(stored.dedup)
            .with_site(stored.site)
            .with_leftover(stored.leftover)
            .with_tag(stored.tag)
            .with_lease(stored.lease.0)
            .with_block_timeout(stored.block_timeout.0)
            .with_max_wakes(stored.max_wakes)
            .with_history(stored.history)
            .with_log_bytes(stored.log_bytes)
            .with_forget_after(stored.forget_after.map(|idle| idle.0))
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Message<'a> {
    text: Cow<'a, str>,
    sender: Cow<'a, str>,
    /// An unknown kind is a peer's, and so never passes for the user's.
    #[serde(deserialize_with = "word")]
    kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    urgent: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    ttl: Option<Span>,
}

impl<'a> From<&'a core::Message> for Message<'a> {
    fn from(message: &'a core::Message) -> Self {
        Self {
            text: message.text().into(),
            sender: message.sender().into(),
            kind: message.kind(),
            id: message.id().map(Cow::from),
            key: message.key().map(Cow::from),
            urgent: message.is_urgent(),
            ttl: message.ttl().map(Span),
        }
    }
}

impl From<Message<'_>> for core::Message {
    fn from(Message { text, sender, kind, id, key, urgent, ttl }: Message<'_>) -> Self {
        let message = Self::new(sender, text).with_kind(kind).with_urgent(urgent);
        let message = id.into_iter().fold(message, Self::with_id);
        let message = key.into_iter().fold(message, Self::with_key);
        ttl.into_iter().fold(message, |message, Span(ttl)| message.with_ttl(ttl))
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Entry<'a> {
    seq: Seq,
    message: Message<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sent_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<NonZeroU64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    repeat: bool,
}

impl<'a> From<&'a core::Entry> for Entry<'a> {
    fn from(entry: &'a core::Entry) -> Self {
        let core::Entry { seq, ref message, sent_at, expires_at, digest, repeat, .. } = *entry;
        Self { seq, message: message.into(), sent_at, expires_at, digest, repeat }
    }
}

impl From<Entry<'_>> for core::Entry {
    fn from(Entry { seq, message, sent_at, expires_at, digest, repeat }: Entry<'_>) -> Self {
        let mut entry = Self::new(seq, message.into());
        (entry.sent_at, entry.expires_at) = (sent_at, expires_at);
        (entry.digest, entry.repeat) = (digest, repeat);
        entry
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Fate {
    fate: Cow<'static, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Cow<'static, str>>,
}

impl From<core::Fate> for Fate {
    fn from(fate: core::Fate) -> Self {
        let reason = match fate {
            core::Fate::Evicted(Eviction::TooLarge) => Some("too_large".into()),
            core::Fate::Evicted(_) => Some("overflow".into()),
            _ => None,
        };
        Self { fate: fate.as_str().into(), reason }
    }
}

impl Fate {
    /// An unknown fate is `None`, like one that is forgotten: any stand-in would be untrue.
    pub fn known(self) -> Option<core::Fate> {
        use core::Fate::*;
        let is_too_large = self.reason.as_deref() == Some("too_large");
        let evicted = Evicted(if is_too_large { Eviction::TooLarge } else { Eviction::Overflow });
        let fates =
            [Pending, InFlight, Delivered, Superseded, evicted, Expired, Returned, Undeliverable];
        fates.into_iter().find(|fate| fate.as_str() == self.fate)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Event<'a> {
    seq: Seq,
    #[serde(flatten)]
    fate: Fate,
    sender: Cow<'a, str>,
    #[serde(deserialize_with = "word")]
    kind: Kind,
    at: Timestamp,
}

impl<'a> From<&'a store::Happening> for Event<'a> {
    fn from(&store::Happening { seq, fate, ref sender, kind, at }: &'a store::Happening) -> Self {
        Self { seq, fate: fate.into(), sender: Cow::Borrowed(sender), kind, at }
    }
}

impl Event<'_> {
    /// `None` if its fate is unknown.
    pub fn known(self) -> Option<store::Happening> {
        let Self { seq, fate, sender, kind, at } = self;
        Some(store::Happening { seq, fate: fate.known()?, sender: sender.into(), kind, at })
    }
}

/// An item of the feed.
#[derive(Serialize, Deserialize)]
pub(crate) struct News<'a> {
    topics: store::Topics,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    events: Vec<Event<'a>>,
}

impl<'a> From<&'a store::News> for News<'a> {
    fn from(news: &'a store::News) -> Self {
        Self { topics: news.topics, events: each(&news.events) }
    }
}

impl From<News<'_>> for store::News {
    fn from(News { topics, events }: News<'_>) -> Self {
        Self { topics, events: events.into_iter().filter_map(Event::known).collect() }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Undeliverable<'a> {
    seq: Seq,
    message: Message<'a>,
    reason: Cow<'a, str>,
}

impl<'a> From<&'a core::Undeliverable> for Undeliverable<'a> {
    fn from(it: &'a core::Undeliverable) -> Self {
        Self { seq: it.seq, message: (&it.message).into(), reason: (&it.reason).into() }
    }
}

impl From<Undeliverable<'_>> for core::Undeliverable {
    fn from(Undeliverable { seq, message, reason }: Undeliverable<'_>) -> Self {
        Self::new(seq, message.into(), reason.into())
    }
}

#[derive(Serialize, Deserialize)]
struct Block {
    #[serde(deserialize_with = "real_site")]
    site: Site,
    text: String,
}

/// Mail at an unknown site gets the one that gives it the least authority.
fn real_site<'de, D: Deserializer<'de>>(from: D) -> Result<Site, D::Error> {
    word(from).map(|site| if site == Site::Auto { Site::ToolResultAppendix } else { site })
}

impl From<core::Block> for Block {
    fn from(core::Block { site, text, .. }: core::Block) -> Self {
        Self { site, text }
    }
}

impl From<Block> for core::Block {
    fn from(Block { site, text }: Block) -> Self {
        Self::new(site, text)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Placement {
    conversation: String,
    anchor: String,
    block: Block,
}

impl From<store::Placement> for Placement {
    fn from(store::Placement { conversation, anchor, block }: store::Placement) -> Self {
        Self { conversation, anchor, block: block.into() }
    }
}

impl From<Placement> for store::Placement {
    fn from(Placement { conversation, anchor, block }: Placement) -> Self {
        Self { conversation, anchor, block: block.into() }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Conversation {
    placements: Vec<Placement>,
    used_at: Timestamp,
}

impl From<store::Conversation> for Conversation {
    fn from(store::Conversation { placements, used_at }: store::Conversation) -> Self {
        Self { placements: each(placements), used_at }
    }
}

impl From<Conversation> for store::Conversation {
    fn from(Conversation { placements, used_at }: Conversation) -> Self {
        Self { placements: each(placements), used_at }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Parked {
    receipt: Receipt,
    blocks: Vec<Block>,
    placements: Vec<Placement>,
    note: String,
}

impl From<store::Parked> for Parked {
    fn from(store::Parked { receipt, blocks, placements, note }: store::Parked) -> Self {
        Self { receipt, blocks: each(blocks), placements: each(placements), note }
    }
}

impl From<Parked> for store::Parked {
    fn from(Parked { receipt, blocks, placements, note }: Parked) -> Self {
        Self { receipt, blocks: each(blocks), placements: each(placements), note }
    }
}

/// Converts a list to or from its stored form.
pub(crate) fn each<A, B: From<A>>(items: impl IntoIterator<Item = A>) -> Vec<B> {
    items.into_iter().map(B::from).collect()
}
