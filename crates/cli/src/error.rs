//! Failures, and the exit code of each.

use std::fmt;

use drift_guard_core::StoreErrorKind;

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a command did not do its job. The text says what happened and what to do.
#[derive(Debug)]
pub enum Error {
    /// Exit code 1: a file or a pipe failed, or a wait ran out.
    Failed(String),
    /// Exit code 1: the store failed.
    Store(String),
    /// Exit code 1: a mailbox is damaged.
    Damaged(String),
    /// Exit code 2: bad usage or input.
    Usage(String),
    /// Exit code 2, in clap's words.
    Arguments(clap::Error),
    /// Exit code 3: the policy turned a message away.
    Refused(String),
}

impl Error {
    pub fn code(&self) -> u8 {
        match self {
            Self::Failed(_) | Self::Store(_) | Self::Damaged(_) => 1,
            Self::Usage(_) | Self::Arguments(_) => 2,
            Self::Refused(_) => 3,
        }
    }

    /// The same kind of error, with more said about it.
    pub fn reword(mut self, reword: impl FnOnce(&str) -> String) -> Self {
        if let Self::Failed(text)
        | Self::Store(text)
        | Self::Damaged(text)
        | Self::Usage(text)
        | Self::Refused(text) = &mut self
        {
            *text = reword(text);
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(text)
            | Self::Store(text)
            | Self::Damaged(text)
            | Self::Usage(text)
            | Self::Refused(text) => f.write_str(text),
            Self::Arguments(error) => error.fmt(f),
        }
    }
}

impl From<drift_guard_core::Error> for Error {
    fn from(error: drift_guard_core::Error) -> Self {
        use drift_guard_core::Error::{Invalid, Refused, Store};
        match &error {
            Store(cause) if cause.kind() == StoreErrorKind::Damaged => {
                Self::Damaged(error.to_string())
            }
            Store(_) => Self::Store(error.to_string()),
            Refused(_) => Self::Refused(error.to_string()),
            Invalid { .. } => Self::Usage(error.to_string()),
            _ => Self::Failed(error.to_string()),
        }
    }
}

impl From<drift_guard_adapters::Error> for Error {
    fn from(error: drift_guard_adapters::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<drift_guard_host::Error> for Error {
    fn from(error: drift_guard_host::Error) -> Self {
        use drift_guard_host::Error::{Invalid, Io, Mailbox};
        match error {
            Invalid(text) => Self::Usage(text),
            Io(text) => Self::Failed(text),
            Mailbox(error) => error.into(),
        }
    }
}

impl From<drift_guard_store::BackupError> for Error {
    fn from(error: drift_guard_store::BackupError) -> Self {
        use drift_guard_store::BackupError::{Invalid, WouldDiscard};
        match error {
            Invalid(text) => Self::Usage(text),
            WouldDiscard(text) => Self::Usage(format!("{text} (add --force to go ahead)")),
            _ => Self::Failed(error.to_string()),
        }
    }
}

impl From<drift_guard_lab::Error> for Error {
    fn from(error: drift_guard_lab::Error) -> Self {
        use drift_guard_lab::Error::{Input, Mailbox};
        match error {
            Mailbox(error) => error.into(),
            Input { .. } => Self::Usage(error.to_string()),
            _ => Self::Failed(error.to_string()),
        }
    }
}
