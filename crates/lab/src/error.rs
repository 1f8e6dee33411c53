//! What can go wrong.

use std::path::{Path, PathBuf};

/// The result of this crate's calls.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a scenario or an evaluation could not be read, run or scored.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A scenario, a trace or a setting is malformed, or past a limit.
    #[error("{}{problem}", .line.map(|line| format!("line {line}: ")).unwrap_or_default())]
    Input {
        /// The line at fault, if one is.
        line: Option<usize>,
        /// What is wrong, and what to do.
        problem: String,
    },
    /// A record cannot be of the scenario that it was scored against.
    #[error("the record does not fit the scenario: {0}")]
    Record(String),
    /// A file of an evaluation cannot be read or written.
    #[error("{}: {problem}", .path.display())]
    File {
        /// Which file.
        path: PathBuf,
        /// What is wrong, and what to do.
        problem: String,
    },
    /// The policy is invalid.
    #[error(transparent)]
    Mailbox(#[from] drift_guard_core::Error),
    /// The adapter failed.
    #[error(transparent)]
    Adapter(#[from] drift_guard_adapters::Error),
}

impl Error {
    pub(crate) fn at(line: usize, problem: impl ToString) -> Self {
        Self::Input { line: Some(line), problem: problem.to_string() }
    }

    pub(crate) fn file(path: &Path, problem: impl ToString) -> Self {
        Self::File { path: path.to_owned(), problem: problem.to_string() }
    }

    pub(crate) fn input(problem: impl ToString) -> Self {
        Self::Input { line: None, problem: problem.to_string() }
    }
}
