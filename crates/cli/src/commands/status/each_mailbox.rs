//! Reading the mail of each chosen mailbox.

use drift_guard_core::Mailbox;
use drift_guard_host::{Mailboxes, Settings};

use crate::selection::Selection;
use crate::{Error, Result, output};

/// Gives `show` the name of each mailbox and what `read` found there, and returns the next page's
/// `--after`. A damaged mailbox is left out with a note, unless it is the one that was named.
pub fn each_mailbox<T>(
    mailboxes: &Mailboxes,
    selection: &Selection,
    read: impl Fn(&Mailbox) -> drift_guard_core::Result<T>,
    mut show: impl FnMut(&str, T) -> Result,
) -> Result<Option<String>> {
    selection.for_each(mailboxes, usize::MAX, |name| {
        match read(&mailboxes.open_any(name, &Settings::default())?).map_err(Error::from) {
            Err(Error::Damaged(error)) if selection.agent.is_none() => {
                output::note(format_args!("{name:?} is left out: {error}"));
                Ok(())
            }
            found => show(name, found?),
        }
    })
}
