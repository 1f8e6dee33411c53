//! Warnings that a name may be a typo, or that nobody reads its mail.

use drift_guard_core::Status;
use drift_guard_system::is_live;

use crate::error::Result;
use crate::mailboxes::Mailboxes;

impl Mailboxes {
    /// A warning, if `name` is not in the store.
    pub fn missing(&self, name: &str) -> Result<Option<String>> {
        self.get(name)?;
        let exists = self.names()?.iter().any(|known| known == name);
        Ok((!exists).then(|| format!("there is no mailbox {name:?}{}", self.hint(name))))
    }

    /// A warning for a sender, if nobody seems to read the mailbox.
    pub fn absent_reader(&self, status: &Status) -> Option<String> {
        let name = &status.agent;
        match (&status.presence, status.last_read) {
            (Some(agent), _) if !is_live(agent) => {
                Some(format!("{name:?} is not running; the mail waits"))
            }
            (None, None) => Some(format!("no agent has read {name:?} yet{}", self.hint(name))),
            _ => None,
        }
    }

    /// `; did you mean "x"?` if another mailbox's name is close, else nothing. One that an agent
    /// has read is preferred: the others may be earlier typos.
    pub fn hint(&self, name: &str) -> String {
        let likeness =
            |other: &str| strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase());
        let mut close = self.names().unwrap_or_default();
        close.retain(|other| other != name && likeness(other) > 0.8);
        close.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
        let was_read = |other: &&String| {
            self.get(other).is_ok_and(|mailbox| {
                mailbox.status().is_ok_and(|status| status.last_read.is_some())
            })
        };
        let nearest = close.iter().take(8).find(was_read).or(close.first());
        nearest.map(|other| format!("; did you mean {other:?}?")).unwrap_or_default()
    }
}
