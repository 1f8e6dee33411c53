//! How a call to the server can fail, and what each failure says about a write.

use std::error::Error as _;
use std::io;
use std::time::Duration;

use drift_guard_core::{StoreError, StoreErrorKind};
use tokio_postgres::error::{DbError, Severity, SqlState};

pub(super) type CallResult<T> = Result<T, CallError>;

pub(super) enum CallError {
    /// Nothing was changed.
    Failed(StoreError),
    /// The server answered with an error, so nothing was changed.
    Refused(Box<DbError>),
    /// The connection broke. The server may have done what was asked.
    Dropped(String),
    /// No answer came in this time. The server may still do what was asked.
    Silent(Duration),
}

impl CallError {
    fn has_code(&self, codes: &[SqlState]) -> bool {
        matches!(self, Self::Refused(error) if codes.contains(error.code()))
    }

    pub fn lacks_schema(&self) -> bool {
        self.has_code(&[SqlState::INVALID_SCHEMA_NAME, SqlState::UNDEFINED_FUNCTION])
    }

    pub fn lacks_right(&self) -> bool {
        self.has_code(&[SqlState::INSUFFICIENT_PRIVILEGE])
    }

    pub fn name_is_taken(&self) -> bool {
        self.has_code(&[SqlState::DUPLICATE_TABLE, SqlState::DUPLICATE_FUNCTION])
    }

    pub fn is_lock_timeout(&self) -> bool {
        self.has_code(&[SqlState::LOCK_NOT_AVAILABLE])
    }

    /// What a race looks like where the default isolation level is above `READ COMMITTED`.
    pub fn lost_race(&self) -> bool {
        self.has_code(&[
            SqlState::T_R_SERIALIZATION_FAILURE,
            SqlState::T_R_DEADLOCK_DETECTED,
            SqlState::UNIQUE_VIOLATION,
        ])
    }

    /// Whether the connection is of no more use. After a failover, a new one finds the primary.
    pub fn spoils_connection(&self) -> bool {
        matches!(self, Self::Dropped(_) | Self::Silent(_))
            || self.has_code(&[SqlState::READ_ONLY_SQL_TRANSACTION])
    }
}

impl From<tokio_postgres::Error> for CallError {
    fn from(error: tokio_postgres::Error) -> Self {
        // A pooler reports its own lost connection as an ordinary error of class 08.
        let is_refusal = |error: &&DbError| {
            error.parsed_severity() == Some(Severity::Error)
                && !error.code().code().starts_with("08")
        };
        match error.as_db_error().filter(is_refusal) {
            Some(refusal) => Self::Refused(Box::new(refusal.clone())),
            None => Self::Dropped(describe(&error)),
        }
    }
}

impl From<StoreError> for CallError {
    fn from(error: StoreError) -> Self {
        Self::Failed(error)
    }
}

impl From<CallError> for StoreError {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Failed(error) => error,
            CallError::Refused(error) => refusal(&error),
            CallError::Dropped(cause) => down(format!("the connection broke: {cause}")),
            CallError::Silent(timeout) => {
                down(format!("the server did not answer within {timeout:?}"))
            }
        }
    }
}

pub(super) fn down(problem: String) -> StoreError {
    StoreError::new(problem).with_kind(StoreErrorKind::Down)
}

pub(super) fn busy(problem: String) -> StoreError {
    StoreError::new(format!("{problem} (nothing was changed)")).with_kind(StoreErrorKind::Busy)
}

/// Leaves out the error's detail, which can quote a row.
fn refusal(error: &DbError) -> StoreError {
    let said = format!("the server says: {}", error.message());
    match error.code().code() {
        "25006" => down(format!("{said} (connect to the primary)")),
        "55P03" | "57014" | "40001" | "40P01" => busy(said),
        "XX001" | "XX002" => StoreError::new(said).with_kind(StoreErrorKind::Damaged),
        "42501" => StoreError::new(format!(
            "{said} (the role needs USAGE on the schema, and SELECT, INSERT, UPDATE and DELETE on \
             all its tables)"
        )),
        _ => StoreError::new(said),
    }
}

/// The library's own text names only the kind of failure.
pub(super) fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(error), _) => error.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

fn io_cause(error: &tokio_postgres::Error) -> Option<&io::Error> {
    error.source()?.downcast_ref()
}

pub(super) fn is_tls_failure(error: &tokio_postgres::Error) -> bool {
    io_cause(error).and_then(io::Error::get_ref).is_some_and(|cause| cause.is::<rustls::Error>())
}

/// Down if trying again could help, so that a wait goes on through it.
pub(super) fn cannot_connect(error: &tokio_postgres::Error) -> StoreError {
    let cause = describe(error);
    if cause.contains("authentication failed") {
        return StoreError::new("the server refused the user name or password");
    }
    if cause.contains("password missing") {
        return StoreError::new(
            "the server wants a password (put it in the URL, or in PGPASSWORD)",
        );
    }
    let may_pass = match error.code().map(SqlState::code) {
        // PgBouncer has one code for everything.
        Some("08P01") => !["no such", "unsupported", "SSL required", "login rejected"]
            .iter()
            .any(|words| cause.contains(words)),
        Some(code) => ["08", "53", "57"].iter().any(|class| code.starts_with(class)),
        None => error.is_closed() || (io_cause(error).is_some() && !is_tls_failure(error)),
    };
    let problem = format!("cannot connect: {cause}");
    if may_pass { down(problem) } else { StoreError::new(problem) }
}
