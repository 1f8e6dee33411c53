//! What can go wrong at a boundary.

/// The result of this crate's calls.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The transcript is as it was, and the mail is still pending.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text is not JSON, or is nested more than 127 deep.
    #[error("cannot read the input as JSON: {0}")]
    Json(serde_json::Error),
    /// The input does not have the shape that the adapter reads.
    #[error("malformed input at {}: {problem}", if pointer.is_empty() { "the top level" } else { pointer })]
    #[non_exhaustive]
    Malformed {
        /// The place, as a JSON pointer such as `/messages/3`.
        pointer: String,
        /// What is wrong there.
        problem: String,
    },
    /// No adapter or format has that name.
    #[error("{name} is not a known {what}; {hint}")]
    #[non_exhaustive]
    UnknownName {
        /// What was looked for.
        what: &'static str,
        /// The name, quoted.
        name: String,
        /// The nearest name, or all of them.
        hint: String,
    },
    /// The mailbox turned the call down.
    #[error(transparent)]
    Mailbox(#[from] drift_guard_core::Error),
}

impl Error {
    /// An [`Error::Malformed`].
    pub fn malformed(pointer: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::Malformed { pointer: pointer.into(), problem: problem.into() }
    }
}
