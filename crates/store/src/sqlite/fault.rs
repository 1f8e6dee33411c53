//! Why a call on the file failed, in words that say what to do.

use std::fmt;

use drift_guard_core::StoreError;
use rusqlite::ErrorCode;

pub(super) const READ_ONLY: &str =
    "the file or its directory is read-only (check their permissions)";

#[derive(Debug)]
pub(super) enum Fault {
    Sqlite(rusqlite::Error),
    Io(std::io::Error),
    Other(StoreError),
}

impl Fault {
    pub fn other(problem: &str) -> Self {
        Self::Other(StoreError::new(problem))
    }

    /// Whether another process was in the way, so that a later try can succeed.
    pub fn is_busy(&self) -> bool {
        matches!(self.code(), Some(ErrorCode::DatabaseBusy | ErrorCode::FileLockingProtocolFailed))
    }

    fn code(&self) -> Option<ErrorCode> {
        match self {
            Self::Sqlite(error) => error.sqlite_error_code(),
            // A read's error comes back through the rules.
            Self::Other(error) => {
                error.get_ref().downcast_ref::<rusqlite::Error>()?.sqlite_error_code()
            }
            Self::Io(_) => None,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_busy() {
            return f.write_str(
                "another process has kept the file to itself for the whole timeout \
                 (look for a stopped process or an open sqlite3 shell)",
            );
        }
        f.write_str(match (self.code(), self) {
            (Some(ErrorCode::DiskFull), _) => {
                "the disk is full (free some space; nothing was changed)"
            }
            (Some(ErrorCode::SystemIoFailure), _) => {
                "the disk failed a read or write (check that it is not full or over a quota)"
            }
            (Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied), _) => READ_ONLY,
            (Some(ErrorCode::CannotOpen), _) => {
                "the file cannot be opened (check its permissions, and that its directory is \
                 writable and has space)"
            }
            (Some(ErrorCode::NotADatabase), _) => {
                "the file is not a drift-guard store, or is corrupt (it was left as it is; name \
                 another path)"
            }
            (Some(ErrorCode::DatabaseCorrupt), _) => {
                "the file is corrupt (restore it from a copy, or move it aside to start afresh)"
            }
            (_, Self::Sqlite(error)) => return error.fmt(f),
            (_, Self::Io(error)) => return write!(f, "the file cannot be opened or made: {error}"),
            (_, Self::Other(error)) => return error.fmt(f),
        })
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        Self::Other(error)
    }
}
