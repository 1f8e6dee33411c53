//! Following the log, for `log --follow` and `watch`.

use std::thread;
use std::time::Duration;

use drift_guard_core::StoreErrorKind::{Busy, Damaged, Down, MaybeSaved};
use drift_guard_core::{Error as CoreError, Event, Events, Logged};
use drift_guard_host::{Mailboxes, Settings};

use crate::Result;

const RETRY: Duration = Duration::from_millis(500);

pub trait Follower {
    /// Asked while there is nothing new.
    fn goes_on(&self) -> bool;

    /// Some events were dropped before they were read.
    fn fill_gap(&mut self) -> Result;

    /// `message` is the event's message as it is now, unless its mailbox has forgotten it.
    fn change(&mut self, event: Event, message: Option<Logged>) -> Result;
}

/// The events of one agent's mailbox, or of all. Call it before the past is read, so that nothing
/// falls between the two.
pub fn subscribe(mailboxes: &Mailboxes, agent: Option<&str>) -> Result<Events> {
    Ok(match agent {
        Some(agent) => mailboxes.get(agent)?.events(None)?,
        None => mailboxes.registry()?.events(None)?,
    })
}

/// Returns once the follower does not go on.
pub fn follow(mailboxes: &Mailboxes, events: &Events, follower: &mut impl Follower) -> Result {
    while events.start_fill(None).block_while(|| follower.goes_on())?.is_some() {
        while let Some(event) = events.pop() {
            if event.after_gap {
                follower.fill_gap()?;
            }
            let message = look_up(mailboxes, &event)?;
            follower.change(event, message)?;
        }
    }
    Ok(())
}

/// It waits out an outage of the store.
fn look_up(mailboxes: &Mailboxes, event: &Event) -> Result<Option<Logged>> {
    let mailbox = mailboxes.open_any(&event.agent, &Settings::default())?;
    loop {
        match mailbox.logged(event.seq) {
            Err(CoreError::Store(it)) if matches!(it.kind(), Down | Busy | MaybeSaved) => {
                thread::sleep(RETRY);
            }
            Err(CoreError::Store(it)) if it.kind() == Damaged => return Ok(None),
            // A later one has the number if the mailbox was removed and made again.
            found => return Ok(found?.filter(|logged| logged.at <= Some(event.at))),
        }
    }
}
