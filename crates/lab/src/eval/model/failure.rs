//! A request that gave no reply, after all its tries.

use crate::Error;

/// Why there is no reply.
#[derive(Clone, Debug)]
pub(in crate::eval) enum Failure {
    /// This request failed. Its run is counted apart.
    Request(String),
    /// Going on is of no use.
    Fatal(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Fatal(error.to_string())
    }
}
