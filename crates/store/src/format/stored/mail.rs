//! Messages and their attachments.

use std::borrow::Cow;
use std::num::NonZeroU64;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use drift_guard_core::store::word;
use drift_guard_core::{self as core, Kind, Seq, Timestamp};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Span, each, later_hop};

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
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    question: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    answers: Option<InReplyTo<'a>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    attachments: Vec<Attachment<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<(Cow<'a, str>, Seq)>,
}

#[derive(Serialize, Deserialize)]
struct InReplyTo<'a> {
    agent: Cow<'a, str>,
    seq: Seq,
    text: Cow<'a, str>,
    epoch: u64,
}

/// In a message it has an excerpt, and in a record of its own the content.
#[derive(Serialize, Deserialize)]
pub(crate) struct Attachment<'a> {
    name: Cow<'a, str>,
    media_type: Cow<'a, str>,
    size: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    excerpt: Option<Cow<'a, core::Excerpt>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<Base64<'a>>,
}

struct Base64<'a>(Cow<'a, [u8]>);

impl Serialize for Base64<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Base64<'_> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(from)?);
        bytes.map(|bytes| Self(bytes.into())).map_err(de::Error::custom)
    }
}

impl<'a> From<&'a core::Attachment> for Attachment<'a> {
    fn from(it: &'a core::Attachment) -> Self {
        Self {
            name: it.name().into(),
            media_type: it.media_type().into(),
            size: it.size(),
            excerpt: it.excerpt().map(Cow::Borrowed),
            content: it.content().map(|content| Base64(content.into())),
        }
    }
}

impl From<Attachment<'_>> for core::Attachment {
    fn from(Attachment { name, media_type, size, excerpt, content }: Attachment<'_>) -> Self {
        let (content, excerpt) = (content.map(|it| it.0.into()), excerpt.map(Cow::into_owned));
        Self::from_parts(name.into(), media_type.into(), size, content, excerpt)
    }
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
            question: message.is_question(),
            answers: message.answers().map(|it| InReplyTo {
                agent: (&it.agent).into(),
                seq: it.seq,
                text: (&it.text).into(),
                epoch: it.epoch,
            }),
            attachments: each(message.attachments()),
            address: message.address().map(|(agent, seq)| (agent.into(), seq)),
        }
    }
}

impl From<Message<'_>> for core::Message {
    fn from(stored: Message<'_>) -> Self {
        let Message {
            text,
            sender,
            kind,
            id,
            key,
            urgent,
            ttl,
            question,
            answers,
            attachments,
            address,
        } = stored;
        let message = Self::new(sender, text).with_kind(kind).with_urgent(urgent);
        let message = id.into_iter().fold(message, Self::with_id);
        let message = key.into_iter().fold(message, Self::with_key);
        let message = ttl.into_iter().fold(message, |message, Span(ttl)| message.with_ttl(ttl));
        let answers = answers
            .map(|it| core::InReplyTo::new(it.agent.into(), it.seq, it.text.into(), it.epoch));
        let message = answers.into_iter().fold(message.with_question(question), Self::in_reply_to);
        let mut message =
            attachments.into_iter().map(Into::into).fold(message, Self::with_attachment);
        message.set_address(address.map(|(agent, seq)| (agent.into(), seq)));
        message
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
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    lapsed: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_users: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    place: Option<NonZeroU64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    edited_after: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hops: Option<u32>,
}

impl<'a> From<&'a core::Entry> for Entry<'a> {
    fn from(entry: &'a core::Entry) -> Self {
        let core::Entry { seq, ref message, sent_at, expires_at, digest, repeat, .. } = *entry;
        let core::Entry { lapsed, is_users, place, edited_after, hops, .. } = *entry;
        let (message, hops) = (message.into(), later_hop(hops));
        Self {
            seq,
            message,
            sent_at,
            expires_at,
            digest,
            repeat,
            lapsed,
            is_users,
            place,
            edited_after,
            hops,
        }
    }
}

impl From<Entry<'_>> for core::Entry {
    fn from(it: Entry<'_>) -> Self {
        let mut entry = Self::new(it.seq, it.message.into());
        (entry.sent_at, entry.expires_at, entry.digest) = (it.sent_at, it.expires_at, it.digest);
        (entry.repeat, entry.lapsed, entry.is_users) = (it.repeat, it.lapsed, it.is_users);
        (entry.place, entry.edited_after, entry.hops) =
            (it.place, it.edited_after, it.hops.unwrap_or(1));
        entry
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
