//! A question that was sent, and waiting for its answer.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Entry, Fate, HandBack, Mailbox, Result, Seq};

/// The message that an answer is for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct InReplyTo {
    /// The mailbox that it was sent to.
    pub agent: String,
    /// Its number there.
    pub seq: Seq,
    /// The start of its text, or nothing if that was no longer kept.
    #[serde(default)]
    pub text: String,
    /// Tells that mailbox from others of its name; 0 if it is not known.
    #[doc(hidden)]
    #[serde(skip)]
    pub epoch: u64,
}

impl InReplyTo {
    /// For stores, which rebuild it from their own layout.
    #[doc(hidden)]
    pub fn new(agent: String, seq: Seq, text: String, epoch: u64) -> Self {
        Self { agent, seq, text, epoch }
    }
}

/// A message whose answer can be waited for, from [`Mailbox::ask`] or [`Mailbox::question`].
///
/// The answer is mail in the asker's own mailbox. If nobody waits for it, the asker reads it at a
/// boundary like any other, with a note of the question.
#[derive(Clone, Debug)]
pub struct Question {
    pub(crate) asked: Mailbox,
    pub(crate) asker: Mailbox,
    pub(crate) seq: Seq,
    pub(crate) epoch: u64,
}

/// How a wait for an answer ended.
#[derive(Debug)]
#[must_use = "an answer that is dropped is pending again"]
#[non_exhaustive]
pub enum Asked {
    /// The first answer.
    Answered(Answer),
    /// The time ran out. The question stays open.
    TimedOut,
    /// The asker has an unread question, with this number, from an agent that its own answer may
    /// depend on. Answer that one first, or both would wait for ever. The question stays open.
    AskedBack(Seq),
    /// The question ended unread, in this way. `None` if its mailbox was removed.
    Unread(Option<Fate>),
}

/// An answer on loan to its asker. Use it, then [`commit`](Self::commit). If it is dropped instead,
/// it stays in the asker's mailbox.
#[derive(Debug)]
#[must_use = "unless it is committed, the answer is pending again"]
pub struct Answer {
    pub(crate) entry: Box<Entry>,
    pub(crate) loan: HandBack,
}

impl Answer {
    /// The answer, with its number in the asker's mailbox and the content of its attachments.
    pub fn entry(&self) -> &Entry {
        &self.entry
    }

    /// Marks it delivered, so that no boundary brings it again.
    pub fn commit(self) -> Result<Entry> {
        self.loan.commit().map(|()| *self.entry)
    }

    /// As [`commit`](Self::commit), with no I/O: a store hears of it at the next call of
    /// [`Question::asker`]. Outside the public contract.
    #[doc(hidden)]
    pub fn commit_later(self) -> Entry {
        self.loan.commit_later();
        *self.entry
    }
}

impl Question {
    /// Its number in the mailbox that was asked.
    pub fn seq(&self) -> Seq {
        self.seq
    }

    /// The mailbox that the answer goes to.
    pub fn asker(&self) -> &Mailbox {
        &self.asker
    }

    /// Waits for the answer, and takes no other mail. `None` waits without limit. An answer that has
    /// been delivered already is found for as long as its text is kept.
    pub fn wait(&self, timeout: Option<Duration>) -> Result<Asked> {
        self.start_wait(timeout).block()
    }

    /// As [`wait`](Self::wait).
    ///
    /// # Cancel safety
    ///
    /// The answer stays in the asker's mailbox.
    #[cfg(feature = "tokio")]
    pub async fn wait_async(&self, timeout: Option<Duration>) -> Result<Asked> {
        self.start_wait(timeout).finish().await
    }
}
