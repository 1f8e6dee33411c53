//! How the `drift-guard` command gets to a mailbox.

use std::sync::Arc;

use crate::render::is_written_as_it_is;
use crate::words::shell_word;

/// Decides which command an entry advises, if any.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    /// No command that the model may be shown works: the mailbox is in memory, say.
    #[default]
    Nowhere,
    /// The command needs no flag.
    Plain,
    /// The command needs this flag, which is written for a shell.
    Flag(Arc<str>),
}

impl Reach {
    /// For the store at `location`, which must hold no secret and work from any directory.
    pub fn at(location: &str) -> Self {
        let flag = format!("--store={}", shell_word(location));
        // With an escape in it, the command would act on another store.
        if is_written_as_it_is(&flag) { Self::Flag(flag.into()) } else { Self::Nowhere }
    }
}
