//! A place for mail in a request, and its fingerprints.

use std::num::NonZeroU64;

/// A prompt, the results of one tool batch, or an answer.
pub(super) struct Spot {
    /// The prompt, the last of the results, or the answer.
    pub index: usize,
    /// Where a message of its own goes: after `index`, and after those that mail has already.
    pub end: usize,
    pub prints: Prints,
    /// Whether it is results whose calls are in the request, so that its history alone names it.
    pub follows_calls: bool,
    /// A looser fingerprint: a prompt's first line, or results and their history with no call ids.
    pub likeness: Option<NonZeroU64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Prints {
    /// The conversation up to here, but for the text of results, which runtimes shorten later.
    pub history: u64,
    /// The prompt's text, or the calls and the text of their results.
    pub content: u64,
    /// The ids and names of the calls, if all have an id.
    pub ids: Option<u64>,
}
