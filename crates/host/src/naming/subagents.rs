//! The mailboxes of an agent's subagents, `AGENT:ID`, from their first event until they are removed.
//!
//! It is the reader's record that makes a mailbox a subagent's, never its name: `user:42` is an
//! ordinary mailbox, also beside an agent that is called `user`.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Duration;

use drift_guard_adapters::hooks::{Event, Moment, settle_after_end};
use drift_guard_core::{Mailbox, Presence, Timestamp};
use drift_guard_system::is_live;

use super::forward::forward;
use super::held::{Held, SUBAGENT_OF};
use crate::error::{Error, Result};
use crate::mailboxes::Mailboxes;

/// An ended subagent that had mail stays for a while, so that its senders can learn what became of it.
const KEPT: usize = 8;
const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);
/// The most that one event looks at: by their label, and by their name.
const MAX_LABELLED: usize = 256;
const MAX_NAMED: usize = 64;

/// The subagents of the agent that sent an event.
#[derive(Debug)]
pub struct Subagents<'a> {
    mailboxes: &'a Mailboxes,
    event: &'a Event,
    parent: &'a str,
    /// The record of one that runs.
    running: Presence,
    /// Whether one has sent an event during the parent's present run.
    any_in_this_run: bool,
}

impl<'a> Subagents<'a> {
    /// `None` if they have no addresses.
    pub fn of(parent: &'a Held, mailboxes: &'a Mailboxes, event: &'a Event) -> Option<Self> {
        let mut running = parent.record.clone().filter(|_| event.agent.names_subagents())?;
        let any_in_this_run = std::mem::take(&mut running.subagents) > 0;
        running.session = Some(format!("{SUBAGENT_OF}{}", parent.name));
        let transcript =
            event.subagent().and(event.transcript()).map(|it| it.display().to_string());
        (running.busy, running.transcript, running.waker) = (Some(true), transcript, None);
        Some(Self { mailboxes, event, parent: &parent.name, running, any_in_this_run })
    }

    /// Records that the subagent which sent the event runs, and gives its address if it has one.
    pub fn check_in(&self) -> Result<Option<String>> {
        let Some(id) = self.event.subagent().filter(|_| !self.running.left) else {
            return Ok(None);
        };
        let address = format!("{}:{id}", self.parent);
        let mailbox = self.mailboxes.without_policy(&address)?;
        // Claude Code also reports the end of helpers of its own, which never began.
        if self.is_its_last_event() && !mailbox.exists()? {
            return Ok(None);
        }
        let recorded = mailbox.update_presence(|known| {
            known.is_none_or(|it| self.is_ours(it)).then(|| self.running.clone())
        })?;
        Ok(recorded.map(|_| address))
    }

    /// Ends the subagent at `address`, if the event is its last.
    pub fn check_out(&self, address: &str) -> Result<()> {
        if self.is_its_last_event() {
            self.end(&self.mailboxes.without_policy(address)?)?;
        }
        Ok(())
    }

    /// At an event of the parent's: ends the subagents that stopped without a word, forwards the mail
    /// that came too late, and removes old mailboxes. One that fails does not hold up the others.
    pub fn tidy(&self) -> Result<()> {
        if self.event.moment == Moment::AfterTools && !self.any_in_this_run {
            return Ok(());
        }
        let (mut finished, mut failure) = (Vec::new(), Ok(()));
        for address in self.addresses()? {
            match self.tidy_one(&address) {
                Ok(ended_at) => finished.extend(ended_at.map(|at| (Reverse(at), address))),
                Err(error) => failure = Err(error),
            }
        }
        finished.sort();
        for (newer, (Reverse(ended_at), address)) in finished.into_iter().enumerate() {
            if newer >= KEPT || Timestamp::now().since(ended_at) > KEPT_FOR {
                remove_if_empty(&self.mailboxes.without_policy(&address)?)?;
            }
        }
        failure
    }

    /// Those with the label, and those that a send has made anew, which have no record.
    fn addresses(&self) -> Result<BTreeSet<String>> {
        let label = self.running.session_label().unwrap_or_default();
        let labelled = self.mailboxes.labelled(&label, MAX_LABELLED)?.into_iter();
        let named = self.mailboxes.names_from(&format!("{}:", self.parent), MAX_NAMED)?;
        let all = labelled.map(|it| it.mailbox).chain(named);
        Ok(all.filter(|name| self.id_in(name).is_some()).collect())
    }

    /// Returns when it ended, if it had before and there is nothing left to do for it.
    fn tidy_one(&self, address: &str) -> Result<Option<Timestamp>> {
        let (mailbox, id) = (self.mailboxes.without_policy(address)?, self.id_in(address));
        let has_ended = |since| id.is_some_and(|id| self.event.subagent_has_ended(id, since));
        let needs_ending = match mailbox.presence()? {
            None => has_ended(None),
            Some(known) if !self.is_ours(&known) => false,
            Some(known) if known.left => {
                let status = mailbox.status()?;
                if status.pending + status.in_flight == 0 {
                    return Ok(Some(known.last_seen));
                }
                true
            }
            Some(known) => {
                !is_live(&known)
                    || self.event.ends_all_subagents()
                    || has_ended(Some(known.last_seen))
            }
        };
        if needs_ending {
            self.end(&mailbox)?;
        }
        Ok(None)
    }

    fn end(&self, mailbox: &Mailbox) -> Result<()> {
        settle_after_end(mailbox).map_err(|error| Error::Io(error.to_string()))?;
        let mut ended = self.running.clone();
        ended.left = true;
        mailbox.update_presence(|_| Some(ended.clone()))?;
        if mailbox.status()?.counters.queued == 0 && remove_if_empty(mailbox)? {
            return Ok(());
        }
        forward(mailbox, &self.mailboxes.get(self.parent)?, Mailbox::hand_back).map_err(|error| {
            let (address, parent) = (mailbox.name(), self.parent);
            Error::Io(format!(
                "mail waits in {address:?}, since {parent:?} cannot take it: {error}"
            ))
        })
    }

    fn id_in<'n>(&self, address: &'n str) -> Option<&'n str> {
        address.strip_prefix(self.parent)?.strip_prefix(':')
    }

    fn is_ours(&self, known: &Presence) -> bool {
        known.session == self.running.session
    }

    fn is_its_last_event(&self) -> bool {
        matches!(self.event.moment, Moment::Stop | Moment::End)
    }
}

fn remove_if_empty(mailbox: &Mailbox) -> Result<bool> {
    let loan = mailbox.hand_back_to_remove()?;
    if loan.messages().is_empty() {
        loan.commit()?;
        return Ok(true);
    }
    drop(loan);
    mailbox.flush()?;
    Ok(false)
}
