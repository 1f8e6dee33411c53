//! Who said what to whom, and what became of it.

use serde::{Serialize, Serializer};

use crate::words::Span;
use crate::{Attachment, Fate, InReplyTo, Kind, Message, Seq, Timestamp};

/// One message, as its mailbox remembers it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Logged {
    /// The mailbox's name.
    pub agent: String,
    /// The message's number.
    pub seq: Seq,
    /// Who sent it.
    pub sender: String,
    /// Whose words it is.
    pub kind: Kind,
    /// When it was sent. The first release did not always record that.
    pub at: Option<Timestamp>,
    /// What became of it.
    pub fate: Fate,
    /// When that fate became final: for a delivered message, when it was read.
    pub finished_at: Option<Timestamp>,
    /// Its [hop count](crate::Entry::hops).
    pub hops: u32,
    /// Whether it was sent as a question.
    pub is_question: bool,
    /// Whether its text was changed after it was sent.
    pub was_edited: bool,
    /// The message, unless it was cancelled or is no longer among the `log_bytes` that are kept.
    pub message: Option<Message>,
}

impl Logged {
    /// The message's text, if it is kept.
    pub fn text(&self) -> Option<&str> {
        self.message.as_ref().map(Message::text)
    }

    /// When it was delivered.
    pub fn read_at(&self) -> Option<Timestamp> {
        self.finished_at.filter(|_| self.fate == Fate::Delivered)
    }
}

/// One flat object, whose `text` is null if it is not kept.
impl Serialize for Logged {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Line<'a> {
            at: Option<Timestamp>,
            agent: &'a str,
            seq: Seq,
            sender: &'a str,
            kind: Kind,
            text: Option<&'a str>,
            #[serde(flatten)]
            fate: Fate,
            read_at: Option<Timestamp>,
            finished_at: Option<Timestamp>,
            hops: u32,
            #[serde(skip_serializing_if = "Option::is_none")]
            id: Option<&'a str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            key: Option<&'a str>,
            #[serde(skip_serializing_if = "std::ops::Not::not")]
            urgent: bool,
            #[serde(skip_serializing_if = "Option::is_none")]
            ttl: Option<Span>,
            #[serde(skip_serializing_if = "std::ops::Not::not")]
            edited: bool,
            #[serde(skip_serializing_if = "std::ops::Not::not")]
            question: bool,
            #[serde(skip_serializing_if = "Option::is_none")]
            answers: Option<&'a InReplyTo>,
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            attachments: &'a [Attachment],
        }
        let message = self.message.as_ref();
        Line {
            at: self.at,
            agent: &self.agent,
            seq: self.seq,
            sender: &self.sender,
            kind: self.kind,
            text: self.text(),
            fate: self.fate,
            read_at: self.read_at(),
            finished_at: self.finished_at,
            hops: self.hops,
            id: message.and_then(Message::id),
            key: message.and_then(Message::key),
            urgent: message.is_some_and(Message::is_urgent),
            ttl: message.and_then(Message::ttl).map(Span),
            edited: self.was_edited,
            question: self.is_question,
            answers: message.and_then(Message::answers),
            attachments: message.map_or(&[], Message::attachments),
        }
        .serialize(serializer)
    }
}

/// Which messages of a log are wanted. By default, all.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct LogQuery {
    senders: Vec<String>,
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    last: Option<usize>,
}

impl LogQuery {
    /// All messages.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only this sender's, and those of any other that is named.
    pub fn sender(mut self, name: impl Into<String>) -> Self {
        self.senders.push(name.into());
        self
    }

    /// Only those sent at this time or later.
    pub fn since(self, at: Timestamp) -> Self {
        Self { since: Some(at), ..self }
    }

    /// Only those sent before this time.
    pub fn until(self, at: Timestamp) -> Self {
        Self { until: Some(at), ..self }
    }

    /// Only the newest `count` of the rest.
    pub fn last(self, count: usize) -> Self {
        Self { last: Some(count), ..self }
    }

    /// Whether its sender and time are wanted.
    pub fn matches(&self, logged: &Logged) -> bool {
        (self.senders.is_empty() || self.senders.contains(&logged.sender))
            && logged.at >= self.since
            && self.until.is_none_or(|until| logged.at < Some(until))
    }

    /// For a log that is in order.
    pub(crate) fn narrow(&self, log: &mut Vec<Logged>) {
        log.retain(|logged| self.matches(logged));
        log.drain(..log.len().saturating_sub(self.last.unwrap_or(usize::MAX)));
    }
}
