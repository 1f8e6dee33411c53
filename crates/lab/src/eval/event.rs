//! The progress of an evaluation.

use std::time::Duration;

/// What a caller may want to show.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// The folder has replies already.
    Resuming {
        /// How many.
        replies: usize,
    },
    /// A run has ended, well or not.
    Ran,
    /// A request failed, and will be sent again.
    Retrying {
        /// How it failed.
        reason: &'a str,
        /// How long until the next try.
        wait: Duration,
    },
}

pub(super) type Observer<'a> = &'a (dyn Fn(Event<'_>) + Sync);
