//! What is sent.

use std::fmt;
use std::num::NonZeroU64;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::words::{Scalar, Span, word_enum};
use crate::{Error, Result, Timestamp};

const MAX_SENDER_BYTES: usize = 256;
const MAX_LABEL_BYTES: usize = 256;

word_enum! {
    /// Whose words a message is. Anyone who can send can claim any kind.
    Kind as "kind" {
        /// Another agent or a program. Never shown as the user's.
        #[default]
        Peer = "peer",
        /// The person whom the agent works for.
        User = "user",
        /// The harness or the infrastructure around it.
        System = "system",
    }
}

/// One piece of mail.
///
/// ```
/// use drift_guard_core::{Kind, Message};
///
/// let progress = Message::new("ci", "build 41%").with_kind(Kind::System).with_key("build");
/// assert_eq!(progress.key(), Some("build"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Fields", into = "Fields")]
pub struct Message {
    text: String,
    sender: String,
    kind: Kind,
    urgent: bool,
    // Boxed because most messages have none, and a queue moves each message several times.
    extras: Option<Box<Extras>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Extras {
    id: Option<String>,
    key: Option<String>,
    ttl: Option<Duration>,
}

impl Message {
    /// An ordinary message from a peer. It is checked when it is sent.
    pub fn new(sender: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            sender: sender.into(),
            kind: Kind::Peer,
            urgent: false,
            extras: None,
        }
    }

    /// Sets whose words these are.
    #[must_use]
    pub fn with_kind(mut self, kind: Kind) -> Self {
        self.kind = kind;
        self
    }

    /// Makes a resend with the same id a duplicate, also after delivery. The id of a message that
    /// was evicted, expired, returned or undeliverable is free again, so that it can be sent once more.
    ///
    /// Unlike keys, ids are shared by all of a mailbox's senders: use `ci-17`, not `17`.
    #[must_use]
    pub fn with_id(mut self, id: impl Into<String>) -> Self {
        self.extras.get_or_insert_default().id = Some(id.into());
        self
    }

    /// Makes this message supersede the sender's pending one with the same key.
    #[must_use]
    pub fn with_key(mut self, key: impl Into<String>) -> Self {
        self.extras.get_or_insert_default().key = Some(key.into());
        self
    }

    /// Urgent mail is chosen for a batch first, and evicted last.
    #[must_use]
    pub fn with_urgent(mut self, urgent: bool) -> Self {
        self.urgent = urgent;
        self
    }

    /// Lets the message expire if it is still pending after `ttl`.
    #[must_use]
    pub fn with_ttl(mut self, ttl: Duration) -> Self {
        self.extras.get_or_insert_default().ttl = Some(ttl);
        self
    }

    /// The body.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Who sent it, by their own account.
    pub fn sender(&self) -> &str {
        &self.sender
    }

    /// Whose words these are.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// See [`with_id`](Self::with_id).
    pub fn id(&self) -> Option<&str> {
        self.extras.as_ref()?.id.as_deref()
    }

    /// See [`with_key`](Self::with_key).
    pub fn key(&self) -> Option<&str> {
        self.extras.as_ref()?.key.as_deref()
    }

    /// See [`with_urgent`](Self::with_urgent).
    pub fn is_urgent(&self) -> bool {
        self.urgent
    }

    /// See [`with_ttl`](Self::with_ttl).
    pub fn ttl(&self) -> Option<Duration> {
        self.extras.as_ref()?.ttl
    }

    /// What it counts toward `max_bytes`: its text, sender, id and key.
    pub fn size(&self) -> usize {
        let labels = self.id().map_or(0, str::len) + self.key().map_or(0, str::len);
        self.text.len() + self.sender.len() + labels
    }

    /// Checks what does not depend on a policy: the text and sender are not blank; the sender, id
    /// and key have 1 to 256 bytes; the time to live is not zero.
    pub fn validate(&self) -> Result<()> {
        if is_blank(&self.text) {
            return Err(Error::invalid("text", "it is empty"));
        }
        check_label("sender", &self.sender, MAX_SENDER_BYTES)?;
        for (field, label) in [("id", self.id()), ("key", self.key())] {
            if let Some(label) = label {
                check_label(field, label, MAX_LABEL_BYTES)?;
            }
        }
        if self.ttl() == Some(Duration::ZERO) {
            return Err(Error::invalid("ttl", "it is zero, so the message could never be read"));
        }
        Ok(())
    }
}

fn is_blank(text: &str) -> bool {
    text.trim_start().is_empty()
}

pub(crate) fn check_label(field: &'static str, label: &str, limit: usize) -> Result<()> {
    if label.len() > limit {
        return Err(Error::invalid(
            field,
            format!("it has {} bytes; the limit is {limit}", label.len()),
        ));
    }
    if is_blank(label) {
        return Err(Error::invalid(field, "it is empty"));
    }
    Ok(())
}

/// A message's flat, serialised form.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    text: String,
    sender: String,
    #[serde(default)]
    kind: Kind,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "label")]
    id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "label")]
    key: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    urgent: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ttl: Option<Span>,
}

/// Ids are often numbers.
fn label<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<Scalar>::deserialize(from)?.map(|Scalar(text)| text))
}

impl From<Fields> for Message {
    fn from(Fields { text, sender, kind, id, key, urgent, ttl }: Fields) -> Self {
        let extras = Extras { id, key, ttl: ttl.map(|span| span.0) };
        let extras = (extras != Extras::default()).then(|| Box::new(extras));
        Self { text, sender, kind, urgent, extras }
    }
}

impl From<Message> for Fields {
    fn from(Message { text, sender, kind, urgent, extras }: Message) -> Self {
        let Extras { id, key, ttl } = extras.map(|boxed| *boxed).unwrap_or_default();
        Self { text, sender, kind, id, key, urgent, ttl: ttl.map(Span) }
    }
}

/// A message's number in its mailbox: 1 for the first that was queued, and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Seq(pub u64);

impl fmt::Display for Seq {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A message that a mailbox has accepted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// Its number.
    pub seq: Seq,
    /// What was sent.
    pub message: Message,
    /// When it arrived.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sent_at: Option<Timestamp>,
    /// When its time to live ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    /// A hash of the sender, text and key, if it was sent under `dedup = content`. Below 2^63.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<NonZeroU64>,
    /// Whether it came back from a request that a model may have read.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub repeat: bool,
}

impl Entry {
    /// For stores, which rebuild entries from their own layout.
    #[doc(hidden)]
    pub fn new(seq: Seq, message: Message) -> Self {
        Self { seq, message, sent_at: None, expires_at: None, digest: None, repeat: false }
    }
}
