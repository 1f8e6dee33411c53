//! What can go wrong, and what to do about it.

use std::fmt;

use serde::Serialize;

use crate::words::{Bytes, shell_word};

/// The result of this crate's calls.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. No error holds a message's text.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The policy turned a valid message away. It was not queued.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// A message, setting, name or receipt is malformed.
    #[error("invalid {field}: {problem}")]
    #[non_exhaustive]
    Invalid {
        /// The field or setting at fault.
        field: &'static str,
        /// What is wrong with it.
        problem: String,
    },
    /// Every mailbox of the registry is in use or holds mail.
    #[error("all {limit} mailboxes of the registry are in use (end some, or raise max_mailboxes)")]
    #[non_exhaustive]
    RegistryFull {
        /// The registry's bound.
        limit: usize,
    },
    /// The store could not be read or written.
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Error {
    pub(crate) fn invalid(field: &'static str, problem: impl Into<String>) -> Self {
        Self::Invalid { field, problem: problem.into() }
    }
}

/// Why a message was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(tag = "reason", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Refusal {
    /// There is no room, and the policy evicts nothing for this message.
    #[error("the mailbox is full (wait for the agent to read it, or raise {setting})")]
    #[non_exhaustive]
    Full {
        /// The limit that was reached.
        setting: &'static str,
    },
    /// Under `fair`: there is no room, and no other sender holds more than this one would.
    #[error(
        "the mailbox is full and this sender has its share \
         (wait for the agent to read it, or raise {setting})"
    )]
    #[non_exhaustive]
    OverShare {
        /// The limit that was reached.
        setting: &'static str,
    },
    /// Under `block`: no room came free in time.
    #[error("the mailbox stayed full for the whole wait (raise block_timeout or {setting})")]
    #[non_exhaustive]
    TimedOut {
        /// The limit that was reached.
        setting: &'static str,
    },
    /// The message could never be delivered whole.
    #[error("{} ({})", sizes(*.bytes, *.limit), advice(setting))]
    #[non_exhaustive]
    TooLarge {
        /// What it needs, framing included.
        bytes: usize,
        /// What the setting allows.
        limit: usize,
        /// The setting that sets the limit, or [`READER`](Self::READER).
        setting: &'static str,
    },
    /// The mailbox takes no more mail.
    #[error("the mailbox is closed (remove it to use its name again)")]
    Closed,
}

impl Refusal {
    /// In place of a setting: the limit is the mailbox's reader's own, and cannot be raised.
    pub const READER: &'static str = "reader";

    /// Whether the text is too large for a boundary, and would get through as an
    /// [`Attachment`](crate::Attachment).
    pub fn could_be_attached(&self) -> bool {
        matches!(self, Self::TooLarge { setting: "boundary_bytes" | Self::READER, .. })
    }

    /// If it [could be attached](Self::could_be_attached): what is wrong, for a front end that has
    /// its own words for what to do. Outside the public contract.
    #[doc(hidden)]
    pub fn text_too_long(&self) -> Option<String> {
        let Self::TooLarge { bytes, limit, .. } = *self else { return None };
        self.could_be_attached().then(|| sizes(bytes, limit))
    }
}

fn sizes(bytes: usize, limit: usize) -> String {
    format!("the message needs {}; the limit is {}", Bytes(bytes), Bytes(limit))
}

fn advice(setting: &str) -> String {
    match setting {
        // A sender cannot raise `boundary_bytes`, and a reader with a cap of its own would evict the mail.
        "boundary_bytes" | Refusal::READER => "send a long text as an attachment".into(),
        _ => format!("raise {setting}"),
    }
}

/// A failure of the store behind a shared mailbox.
#[derive(Debug)]
pub struct StoreError {
    cause: Box<dyn std::error::Error + Send + Sync>,
    kind: StoreErrorKind,
}

/// What sort of failure a store had, and so what a caller can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StoreErrorKind {
    /// It cannot be reached. Nothing was changed: try again later.
    Down,
    /// Others kept it to themselves for too long. Nothing was changed: try again.
    Busy,
    /// This mailbox's records cannot be read. Other mailboxes still work.
    Damaged,
    /// The answer to a write was lost. A message with an id is safe to send again.
    MaybeSaved,
    /// Anything that trying again will not cure, such as a wrong password or a full disk.
    Other,
}

impl StoreErrorKind {
    /// The kind as one word.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Down => "down",
            Self::Busy => "busy",
            Self::Damaged => "damaged",
            Self::MaybeSaved => "maybe_saved",
            Self::Other => "other",
        }
    }
}

impl StoreError {
    /// Wraps the store's own error, or a description. Its kind is `Other`.
    pub fn new(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self { cause: cause.into(), kind: StoreErrorKind::Other }
    }

    /// Sets its kind.
    #[must_use]
    pub fn with_kind(self, kind: StoreErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// What sort of failure it is.
    pub fn kind(&self) -> StoreErrorKind {
        self.kind
    }

    /// The store's own error.
    pub fn get_ref(&self) -> &(dyn std::error::Error + Send + Sync + 'static) {
        &*self.cause
    }

    /// Puts the mailbox's name into the command that a store advises for damage.
    pub(crate) fn in_mailbox(self, name: &str) -> Self {
        const ADVICE: &str = "status NAME --remove";
        if self.kind != StoreErrorKind::Damaged || !self.to_string().contains(ADVICE) {
            return self;
        }
        let word = shell_word(name);
        let command = match name.starts_with('-') {
            true => format!("status --remove -- {word}"),
            false => format!("status {word} --remove"),
        };
        Self::new(self.to_string().replace(ADVICE, &command)).with_kind(self.kind)
    }

    /// Whether the store may work again by itself.
    pub(crate) fn is_passing(&self) -> bool {
        use StoreErrorKind::{Busy, Down, MaybeSaved};
        matches!(self.kind, Down | Busy | MaybeSaved)
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

impl std::error::Error for StoreError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.source()
    }
}
