//! Ending a run: its writes, and on a cluster the promise that goes before them.

use std::time::Duration;

use drift_guard_core::StoreErrorKind;
use drift_guard_core::store::StoreResult;
use redis::Cmd;

use super::caller::{Answer, Caller, ID_BYTES, NO_VERSION, State, Wish, bounds, or_empty};
use super::catalog::{self, Catalog, Promise};
use super::nodes::{CallError, Nodes};
use crate::ledger::{Outcome, Terms, View};

/// Each transaction reads the whole inbox.
const MOST_INBOX_MESSAGES: usize = 1024;
const MOST_INBOX_BYTES: usize = 1 << 20;
/// How long after its promise a transaction may still commit.
const PROMISE_LASTS: Duration = Duration::from_secs(30);

/// A run that has ended, and what it saw.
pub(super) struct Run<'a> {
    pub mailbox: &'a str,
    /// The version; empty if the mailbox does not exist.
    pub seen: &'a [u8],
    /// The inbox's last number; `None` if the run took the inbox to be empty.
    pub last_seen: Option<u64>,
    pub outcome: Outcome,
    pub view: &'a View,
}

impl Run<'_> {
    /// Asks whether what a run that changes nothing saw was true, and gives up its turn.
    pub fn check(&self, caller: &mut Caller<'_>) -> StoreResult<Answer> {
        caller.ask(&self.opening(caller, self.seen, false))
    }

    /// Applies the run's writes exactly once, or says that it cannot tell.
    pub fn commit(&self, caller: &mut Caller<'_>) -> StoreResult<Answer> {
        let change = catalog::change(self.outcome, self.seen.is_empty(), self.view);
        if !caller.nodes.is_cluster()
            && let Some(answer) = self.write(caller, &change, None)?
        {
            return Ok(answer);
        }
        let (catalog, mailbox, id) = (Catalog(caller.nodes), self.mailbox, &caller.id.clone());
        let (deadline, erases) =
            (caller.clock.now().plus(PROMISE_LASTS), self.outcome == Outcome::Erase);
        catalog.promise(&Promise { mailbox, id, deadline, erases }, self.seen, &change)?;
        let answer = self.write(caller, &[], Some(deadline.as_millis()));
        let settled = match &answer {
            Ok(Some(Answer::Done(_))) => catalog.publish(mailbox, id),
            Err(error) if error.kind() == StoreErrorKind::MaybeSaved => Ok(()),
            _ => catalog.withdraw(mailbox, id),
        };
        if let Err(error) = settled {
            tracing::warn!(target: "drift_guard", mailbox, %error, "waits will hear of this change late");
        }
        Ok(answer?.ok_or(CallError::CrossSlot)?)
    }

    fn write(
        &self,
        caller: &mut Caller<'_>,
        change: &[u8],
        deadline: Option<u64>,
    ) -> StoreResult<Option<Answer>> {
        let command = |caller: &Caller<'_>, seen| {
            let mut command = self.opening(caller, seen, deadline.is_none());
            command.arg(self.mailbox).arg(change).arg(or_empty(deadline));
            if self.outcome == Outcome::Save {
                add_writes(&mut command, self.view);
            }
            command
        };
        // The script knows a repeat by its id. But a mailbox that does not exist keeps no ids, and
        // may have been made and erased meanwhile, so then the repeat only asks.
        let seen_again = if self.seen.is_empty() { NO_VERSION } else { self.seen };
        // Unless the list reaches back to what this run saw, its id may have dropped off.
        let is_clear = |answer: &Answer| match answer {
            Answer::Stale(State { versions, .. }) | Answer::Wait { versions } => {
                versions.chunks(ID_BYTES).any(|id| id == self.seen)
            }
            _ => true,
        };
        caller.write(&command(caller, self.seen), |caller| command(caller, seen_again), is_clear)
    }

    fn opening(&self, caller: &Caller<'_>, seen: &[u8], is_store_wide: bool) -> Cmd {
        let action = match self.outcome {
            Outcome::Unchanged => "check",
            Outcome::Save => "save",
            Outcome::Erase => "erase",
        };
        let mut command = caller.command(action, seen, self.last_seen, is_store_wide);
        command.arg(self.view.guesses.len());
        for span in &self.view.guesses {
            command.arg(&bounds(span)[..]);
        }
        command
    }
}

fn add_writes(command: &mut Cmd, view: &View) {
    let Terms { allowance, epoch, last, gave_numbers } = view.terms;
    command.arg(gave_numbers).arg(last).arg(&epoch.to_be_bytes()[..]);
    command.arg(allowance.load.messages.min(MOST_INBOX_MESSAGES));
    command.arg(allowance.load.bytes.min(MOST_INBOX_BYTES)).arg(allowance.largest);
    let deleted = view.changes().filter(|(_, value)| value.is_none());
    command.arg(&view.root).arg(deleted.clone().count());
    for (key, _) in deleted {
        command.arg(key);
    }
    for (key, value) in view.changes().filter(|(_, value)| value.is_some()) {
        command.arg(key).arg(value);
    }
}

/// Does what the maker of an overdue promise would have done, once that can be known.
pub(super) fn settle_promise(nodes: &Nodes, member: &[u8]) -> StoreResult<()> {
    let catalog = Catalog(nodes);
    let Some(promise) = Promise::read(member) else { return catalog.drop_promise(member) };
    let mut caller = Caller::new(nodes, promise.mailbox)?;
    caller.wish = Wish::Salvage;
    let Answer::Stale(State { versions, .. }) = caller.look()? else { return Ok(()) };
    // Had it committed and been followed by another, that one would have published it.
    if versions.starts_with(promise.id) || (promise.erases && versions.is_empty()) {
        catalog.publish(promise.mailbox, promise.id)
    } else if caller.clock.now() > promise.deadline.plus(PROMISE_LASTS) {
        catalog.drop_promise(member)
    } else {
        Ok(())
    }
}
