//! Which mailboxes `status` and `watch` show.

use std::num::NonZeroUsize;

use drift_guard_host::{Mailboxes, Row};

use crate::{Result, output};

#[derive(Debug, clap::Args)]
pub struct Selection {
    /// Only this agent's mailbox
    pub agent: Option<String>,

    /// At most this many mailboxes, in the order of their names [default: all, but a page of the
    /// table on a terminal]
    #[arg(long, value_name = "N", conflicts_with = "agent")]
    pub limit: Option<NonZeroUsize>,

    /// Only the mailboxes whose names sort after this one
    #[arg(long, value_name = "NAME", conflicts_with = "agent")]
    pub after: Option<String>,
}

impl Selection {
    /// Says so if the one mailbox that is named is not there.
    pub fn warn_if_missing(&self, mailboxes: &Mailboxes) -> Result {
        if let Some(agent) = &self.agent
            && let Some(warning) = mailboxes.missing(agent)?
        {
            output::note(warning);
        }
        Ok(())
    }

    /// Calls `visit` with each name, and with at most `at_most` of them. If that or `--limit`
    /// leaves some out, returns the last: the next page's `--after`.
    pub fn for_each(
        &self,
        mailboxes: &Mailboxes,
        at_most: usize,
        mut visit: impl FnMut(&str) -> Result,
    ) -> Result<Option<String>> {
        if let Some(agent) = &self.agent {
            return visit(agent).map(|()| None);
        }
        let limit = self.limit.map_or(at_most, |limit| limit.get().min(at_most));
        let mut names = mailboxes.names(self.after.as_deref(), limit.saturating_add(1));
        let mut last = None;
        for name in names.by_ref().take(limit) {
            visit(last.insert(name?))?;
        }
        Ok(names.next().transpose()?.and(last))
    }

    /// As [`for_each`](Self::for_each), and gives the rows too.
    pub fn rows(
        &self,
        mailboxes: &Mailboxes,
        at_most: usize,
    ) -> Result<(Vec<Row>, Option<String>)> {
        let mut rows = Vec::new();
        let next_after = self.for_each(mailboxes, at_most, |name| {
            rows.push(mailboxes.row(name)?);
            Ok(())
        })?;
        Ok((rows, next_after))
    }
}
