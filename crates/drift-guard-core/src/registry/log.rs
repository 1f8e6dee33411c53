//! The log of all mailboxes.

use super::Registry;
use crate::{Error, LogQuery, Logged, Result, Seq, StoreErrorKind};

/// What [`Registry::log`] found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Log {
    /// In the order in which they were sent.
    pub messages: Vec<Logged>,
    /// The mailboxes that could not be read.
    pub damaged: Vec<String>,
}

impl Registry {
    /// [`Mailbox::logged`](crate::Mailbox::logged), without making the mailbox. Outside the public contract.
    #[doc(hidden)]
    pub fn logged(&self, name: &str, seq: Seq) -> Result<Option<Logged>> {
        self.find(name).map_or(Ok(None), |mailbox| mailbox.logged(seq))
    }

    /// Every mailbox's [`log`](crate::Mailbox::log), merged. It reads all mailboxes, one at a time, so
    /// in a large store give the query a [`last`](LogQuery::last) to bound its memory.
    pub fn log(&self, query: &LogQuery) -> Result<Log> {
        let (mut log, mut tidy_length) = (Log::default(), 0);
        let tidy = |messages: &mut Vec<Logged>| {
            // Within one millisecond, an answer has more hops than its question.
            messages.sort_by_key(|logged| (logged.at, logged.hops));
            query.narrow(messages);
            messages.len()
        };
        for name in self.names()? {
            match self.find(&name).map_or(Ok(Vec::new()), |mailbox| mailbox.log(query)) {
                Ok(messages) => log.messages.extend(messages),
                Err(Error::Store(error)) if error.kind() == StoreErrorKind::Damaged => {
                    log.damaged.push(name)
                }
                Err(error) => return Err(error),
            }
            if log.messages.len() > 2 * tidy_length {
                tidy_length = tidy(&mut log.messages);
            }
        }
        tidy(&mut log.messages);
        Ok(log)
    }
}
