//! One message to many mailboxes.

use std::collections::BTreeSet;

use wildmatch::WildMatch;

use super::Registry;
use crate::store::name_after;
use crate::words::quote;
use crate::{Error, Message, Posted, Result};

const NAMES_A_PAGE: usize = 1000;

impl Registry {
    /// Sends `message` to each mailbox whose name matches one of `patterns`, but not to its sender's,
    /// and answers for each. In a pattern, `*` stands for any text and `?` for one character.
    ///
    /// It makes no mailbox, and never waits for room. If a pattern matches nobody, nothing is sent.
    /// With an id, it is safe to repeat. A mailbox is a recipient once it has had mail or a reader.
    ///
    /// ```
    /// use drift_guard_core::{Message, Registry};
    ///
    /// let boxes = Registry::default();
    /// let (api, web) = (boxes.get("team-api")?, boxes.get("team-web")?);
    /// assert!(api.take()?.is_none() && web.take()?.is_none()); // each agent's first boundary
    /// let answers = boxes.broadcast(&["team-*"], &Message::new("ci", "main moved"))?;
    /// assert!(answers.iter().all(|(_, answer)| answer.is_ok()));
    /// assert_eq!((api.pending()?, web.pending()?), (1, 1));
    /// # Ok::<(), drift_guard_core::Error>(())
    /// ```
    pub fn broadcast(
        &self,
        patterns: &[impl AsRef<str>],
        message: &Message,
    ) -> Result<Vec<(String, Result<Posted>)>> {
        message.validate()?;
        self.broadcast_to(self.matching(patterns, message.sender())?, message)
    }

    /// As [`broadcast`](Self::broadcast), to names that are known. Outside the public contract.
    #[doc(hidden)]
    pub fn broadcast_to(
        &self,
        names: impl IntoIterator<Item = String>,
        message: &Message,
    ) -> Result<Vec<(String, Result<Posted>)>> {
        message.validate()?;
        let post = |name: &str| {
            let posted = self.find(name).map_or(Ok(None), |it| it.post_if_it_exists(message))?;
            posted.ok_or_else(|| Error::invalid("mailbox", format!("{name:?} has been removed")))
        };
        Ok(names.into_iter().map(|name| (post(&name), name)).map(|(it, name)| (name, it)).collect())
    }

    /// The recipients of a broadcast from `sender`. Outside the public contract.
    #[doc(hidden)]
    pub fn matching(&self, patterns: &[impl AsRef<str>], sender: &str) -> Result<BTreeSet<String>> {
        if patterns.is_empty() {
            return Err(Error::invalid("pattern", "there is none (\"*\" matches every mailbox)"));
        }
        let mut all = BTreeSet::new();
        for pattern in patterns.iter().map(AsRef::as_ref) {
            let mut names = self.names_like(pattern)?;
            let had_sender = names.extract_if(.., |name| name == sender).count() > 0;
            if names.is_empty() {
                let found = if had_sender { "only its sender" } else { "no mailbox" };
                let problem = format!("{} matches {found}; nothing was sent", quote(pattern));
                return Err(Error::invalid("pattern", problem));
            }
            all.extend(names);
        }
        Ok(all)
    }

    /// On a store, it reads only the names that start as the pattern does.
    fn names_like(&self, pattern: &str) -> Result<Vec<String>> {
        let (glob, start) =
            (WildMatch::new(pattern), pattern.split(['*', '?']).next().unwrap_or_default());
        let Some(store) = self.0.builder.shared_store() else {
            let is_used = |name: &str| self.find(name).is_some_and(|it| !it.was_never_used());
            let names = self.names()?.into_iter();
            return Ok(names.filter(|name| glob.matches(name) && is_used(name)).collect());
        };
        let _no_fork = crate::fork::hold();
        // Only a listing from the start makes a store look for its mailboxes of the first format.
        store.names_from("", 1)?;
        let (mut names, mut first) = (Vec::new(), start.to_owned());
        loop {
            let page = store.names_from(&first, NAMES_A_PAGE)?;
            let last = page.get(NAMES_A_PAGE - 1).filter(|last| last.starts_with(start)).cloned();
            names.extend(page.into_iter().filter(|name| glob.matches(name)));
            let Some(last) = last else { return Ok(names) };
            first = name_after(Some(&last));
        }
    }
}
