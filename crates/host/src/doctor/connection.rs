//! What of ours is in the files that one agent reads in one directory.

use std::path::PathBuf;

use crate::install::handlers::Handler;
use crate::install::invocation::Found;

/// A command of ours, and where it is written.
#[derive(Debug)]
pub(super) struct Entry {
    pub file: PathBuf,
    /// `None` if the file is the user's own.
    pub project: Option<PathBuf>,
    pub found: Found,
    /// `None` in a plugin, and for a server.
    pub handler: Option<Handler>,
}

#[derive(Debug, Default)]
pub(super) struct Connection {
    pub hooks: Vec<Entry>,
    /// The last is the one that the agent starts.
    pub servers: Vec<Entry>,
    /// Whether a file that may hold a hook cannot be read at all.
    pub is_unsure: bool,
}

impl Connection {
    /// The hooks that deliver mail.
    pub fn delivering(&self) -> impl Iterator<Item = &Entry> {
        self.hooks.iter().filter(|it| !it.found.is_waker)
    }

    pub fn handlers(&self) -> impl Iterator<Item = (&Entry, &Handler)> {
        self.delivering().filter_map(|entry| Some((entry, entry.handler.as_ref()?)))
    }
}
