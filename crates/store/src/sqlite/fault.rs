//! Why a call on the file failed, in words that say what to do.

use std::fmt;
use std::path::Path;

use drift_guard_core::{StoreError, StoreErrorKind};
use rusqlite::{ErrorCode, ffi};

use crate::failure::at;

pub(super) const READ_ONLY: &str =
    "the file or its directory is read-only (check their permissions)";

#[derive(Debug)]
pub(super) enum Fault {
    Sqlite(rusqlite::Error),
    Io(std::io::Error),
    Other(StoreError),
    /// Other threads kept all of the store's connections for the whole timeout.
    NoConnection,
    /// The log belongs to another file than the one beside it.
    Overwritten,
}

impl Fault {
    pub fn other(problem: &str) -> Self {
        Self::Other(StoreError::new(problem))
    }

    /// Whether another process was in the way, so that a later try can succeed.
    pub fn is_busy(&self) -> bool {
        matches!(self.code(), Some(ErrorCode::DatabaseBusy | ErrorCode::FileLockingProtocolFailed))
    }

    /// Whether the whole file is in a state that only a restore can end.
    pub fn is_corrupt(&self) -> bool {
        matches!(self, Self::Overwritten)
            || matches!(self.code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
    }

    /// The error for a caller, which names the file.
    pub fn at(self, path: &Path) -> StoreError {
        let kind = self.kind();
        at(path.display(), StoreError::new(self.to_string()).with_kind(kind))
    }

    fn kind(&self) -> StoreErrorKind {
        match (self.code(), self) {
            _ if self.is_busy() => StoreErrorKind::Busy,
            (_, Self::NoConnection) => StoreErrorKind::Busy,
            (Some(ErrorCode::DiskFull), _) => StoreErrorKind::Down,
            (Some(ErrorCode::DatabaseCorrupt), _) | (_, Self::Overwritten) => {
                StoreErrorKind::Damaged
            }
            // The commit is in the log, where the next process to open the file may find it.
            _ if self
                .sqlite()
                .is_some_and(|it| it.extended_code.get() == ffi::SQLITE_IOERR_FSYNC) =>
            {
                StoreErrorKind::MaybeSaved
            }
            (_, Self::Other(error)) => error.kind(),
            _ => StoreErrorKind::Other,
        }
    }

    fn code(&self) -> Option<ErrorCode> {
        self.sqlite().map(|error| error.code)
    }

    fn sqlite(&self) -> Option<&ffi::Error> {
        match self {
            Self::Sqlite(error) => error.sqlite_error(),
            // A read's error comes back through the rules.
            Self::Other(error) => error.get_ref().downcast_ref::<rusqlite::Error>()?.sqlite_error(),
            _ => None,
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
            _ if self.kind() == StoreErrorKind::MaybeSaved => {
                "the disk did not confirm a write, so the change may or may not have been saved \
                 (check that the disk is not full or failing)"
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
                "the file is corrupt (put a backup in its place with `drift-guard restore`, or \
                 stop its users and move it aside to start afresh)"
            }
            (_, Self::Overwritten) => {
                "the file is corrupt: another was copied over it, and does not match the log \
                 beside it (nothing was changed; put the backup in with `drift-guard restore`)"
            }
            (_, Self::NoConnection) => {
                "other threads have kept all of its connections for the whole timeout (raise timeout)"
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
