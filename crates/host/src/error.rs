//! What can go wrong.

use drift_guard_core::{StoreError, StoreErrorKind};
use drift_guard_store::LocationError;
use drift_guard_system::ConfigError;

/// The result of this crate's calls.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The text says what happened and what to do, and holds no password.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Something that the user gave is wrong: a store's location, a name, or a file's contents.
    #[error("{0}")]
    Invalid(String),
    /// A file or a directory cannot be used.
    #[error("{0}")]
    Io(String),
    /// The mailbox turned the call down.
    #[error(transparent)]
    Mailbox(#[from] drift_guard_core::Error),
}

impl Error {
    /// Whether one mailbox is damaged, so that the others may still be used.
    pub(crate) fn is_damage(&self) -> bool {
        matches!(
            self,
            Self::Mailbox(drift_guard_core::Error::Store(error))
                if error.kind() == StoreErrorKind::Damaged
        )
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::Mailbox(error.into())
    }
}

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<LocationError> for Error {
    fn from(error: LocationError) -> Self {
        Self::Invalid(error.to_string())
    }
}
