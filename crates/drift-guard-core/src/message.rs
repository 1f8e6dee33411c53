//! What is sent.

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::store::Reach;
use crate::words::{Bytes, Scalar, Span, quote, word_enum};
use crate::{Attachment, Error, InReplyTo, Result, Seq};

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
    is_question: bool,
    answers: Option<Box<InReplyTo>>,
    attachments: Vec<Attachment>,
    /// Its mailbox and number, if its entry has to tell the model how to name it.
    address: Option<Box<(String, Seq)>>,
    /// Only in the copy that a renderer is given. `None` stands for [`Reach::Plain`].
    reach: Option<Reach>,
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

    /// Makes its entry tell the model that an answer is wanted, and how to give it. See
    /// [`Mailbox::ask`](crate::Mailbox::ask).
    #[must_use]
    pub fn with_question(mut self, is_question: bool) -> Self {
        if is_question != self.is_question() {
            self.extras.get_or_insert_default().is_question = is_question;
        }
        self
    }

    /// Adds a file. A message that has one needs no text.
    #[must_use]
    pub fn with_attachment(mut self, attachment: Attachment) -> Self {
        self.extras.get_or_insert_default().attachments.push(attachment);
        self
    }

    /// For stores. Others use [`Mailbox::reply`](crate::Mailbox::reply).
    #[doc(hidden)]
    #[must_use]
    pub fn in_reply_to(mut self, question: InReplyTo) -> Self {
        self.extras.get_or_insert_default().answers = Some(question.into());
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

    /// See [`with_question`](Self::with_question).
    pub fn is_question(&self) -> bool {
        self.extras.as_ref().is_some_and(|extras| extras.is_question)
    }

    /// The message that this one answers.
    pub fn answers(&self) -> Option<&InReplyTo> {
        self.extras.as_ref()?.answers.as_deref()
    }

    /// See [`with_attachment`](Self::with_attachment).
    pub fn attachments(&self) -> &[Attachment] {
        self.extras.as_ref().map_or(&[], |extras| &extras.attachments)
    }

    /// What it counts toward `max_bytes`: its text, sender, id and key, and what its entry shows of
    /// its attachments and of the message that it answers.
    pub fn size(&self) -> usize {
        let labels = self.id().map_or(0, str::len) + self.key().map_or(0, str::len);
        let answers = self.answers().map_or(0, |it| it.agent.len() + it.text.len());
        let attached: usize = self.attachments().iter().map(Attachment::queued_size).sum();
        self.text.len() + self.sender.len() + labels + answers + attached
    }

    /// Checks what does not depend on a policy: the text and sender are not blank; the sender, id
    /// and key have 1 to 256 bytes; the time to live is not zero; the attachments are within their limits.
    pub fn validate(&self) -> Result<()> {
        self.check_text(&self.text)?;
        check_label("sender", &self.sender, MAX_SENDER_BYTES)?;
        for (field, label) in [("id", self.id()), ("key", self.key())] {
            if let Some(label) = label {
                check_label(field, label, MAX_LABEL_BYTES)?;
            }
        }
        if self.ttl() == Some(Duration::ZERO) {
            return Err(Error::invalid("ttl", "it is zero, so the message could never be read"));
        }
        if let Some(question) = self.answers() {
            check_label("answers", &question.agent, MAX_LABEL_BYTES)?;
        }
        self.check_attachments()
    }

    fn check_text(&self, text: &str) -> Result<()> {
        let is_empty = is_blank(text) && self.attachments().is_empty();
        if is_empty { Err(Error::invalid("text", "it is empty")) } else { Ok(()) }
    }

    fn check_attachments(&self) -> Result<()> {
        let all = self.attachments();
        let problem = if let Some(listed) = all.iter().find(|it| it.content().is_none()) {
            format!("{} is from a listing, and has no content", quote(listed.name()))
        } else if all.len() > Attachment::MAX_COUNT {
            format!("there are {}; the limit is {}", all.len(), Attachment::MAX_COUNT)
        } else if all.iter().map(Attachment::size).sum::<usize>() > Attachment::MAX_BYTES {
            format!("together they are over the limit of {}", Bytes(Attachment::MAX_BYTES))
        } else {
            return Ok(());
        };
        Err(Error::invalid("attachments", problem))
    }
}

/// What a mailbox does to the messages that it holds.
impl Message {
    /// Whether its entry says more than its sender and its text.
    pub(crate) fn has_notes(&self) -> bool {
        self.is_question() || self.answers().is_some() || !self.attachments().is_empty()
    }

    #[doc(hidden)]
    pub fn address(&self) -> Option<(&str, Seq)> {
        self.extras.as_ref()?.address.as_deref().map(|(agent, seq)| (&**agent, *seq))
    }

    #[doc(hidden)]
    pub fn set_address(&mut self, address: Option<(String, Seq)>) {
        if let Some(extras) = &mut self.extras {
            let needs_one = extras.is_question || !extras.attachments.is_empty();
            extras.address = address.filter(|_| needs_one).map(Box::new);
        }
    }

    /// How the commands in its entry get to its mailbox.
    pub(crate) fn reach(&self) -> &Reach {
        self.extras.as_ref().and_then(|extras| extras.reach.as_ref()).unwrap_or(&Reach::Plain)
    }

    /// The message to render for a reader with that `reach`.
    pub(crate) fn with_reach(&self, reach: &Reach) -> Cow<'_, Self> {
        let mut message = Cow::Borrowed(self);
        if self.address().is_some()
            && self.reach() != reach
            && let Some(extras) = &mut message.to_mut().extras
        {
            extras.reach = Some(reach.clone());
        }
        message
    }

    /// Makes it what its sender sent, so that it can be sent again.
    #[doc(hidden)]
    pub fn restore_attachments(&mut self, files: Vec<Attachment>) {
        if let Some(extras) = &mut self.extras {
            (extras.attachments, extras.address) = (files, None);
        }
    }

    pub(crate) fn set_text(&mut self, text: &str) -> Result<()> {
        self.check_text(text).map(|()| self.text = text.into())
    }

    pub(crate) fn attachments_mut(&mut self) -> &mut [Attachment] {
        self.extras.as_mut().map_or(&mut [], |extras| &mut extras.attachments)
    }

    /// Cuts its longest excerpts ever shorter. Returns whether that made it `fit`.
    pub(crate) fn shorten_excerpts_until(&mut self, mut fits: impl FnMut(&Self) -> bool) -> bool {
        let lengths = self.attachments().iter().filter_map(|it| Some(it.excerpt()?.len()));
        let mut most = lengths.max().unwrap_or(0);
        while !fits(self) {
            if most == 0 {
                return false;
            }
            most = most * 7 / 8;
            self.attachments_mut().iter_mut().for_each(|it| it.shorten_excerpt(most));
        }
        true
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
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    question: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    answers: Option<Box<InReplyTo>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    attachments: Vec<Attachment>,
}

/// Ids are often numbers.
fn label<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<Scalar>::deserialize(from)?.map(|Scalar(text)| text))
}

impl From<Fields> for Message {
    fn from(fields: Fields) -> Self {
        let Fields { text, sender, kind, id, key, urgent, ttl, question, answers, attachments } =
            fields;
        let ttl = ttl.map(|span| span.0);
        let (is_question, address, reach) = (question, None, None);
        let extras = Extras { id, key, ttl, is_question, answers, attachments, address, reach };
        let extras = (extras != Extras::default()).then(|| Box::new(extras));
        Self { text, sender, kind, urgent, extras }
    }
}

impl From<Message> for Fields {
    fn from(Message { text, sender, kind, urgent, extras }: Message) -> Self {
        let Extras { id, key, ttl, is_question: question, answers, attachments, .. } =
            extras.map(|boxed| *boxed).unwrap_or_default();
        Self {
            text,
            sender,
            kind,
            id,
            key,
            urgent,
            ttl: ttl.map(Span),
            question,
            answers,
            attachments,
        }
    }
}
