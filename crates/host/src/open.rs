//! The one place where a front end's mailboxes are put together.

use std::ffi::OsStr;
use std::sync::Arc;

use drift_guard_core::store::Store;
use drift_guard_core::{Mailbox, MailboxBuilder, Policy};
use drift_guard_system::is_live;

use crate::error::Result;
use crate::settings::Settings;

/// For a program that says everything itself: mailboxes in the store at `location`, or else in
/// memory. No variable and no policy file is read.
pub fn builder(location: Option<&OsStr>, settings: &Settings) -> Result<MailboxBuilder> {
    let store = location.map(drift_guard_store::open).transpose()?;
    Ok(builder_with(store, settings.over(None)?))
}

pub(crate) fn builder_with(
    store: Option<Arc<dyn Store>>,
    policy: Option<Policy>,
) -> MailboxBuilder {
    let mut builder = Mailbox::builder().liveness(is_live);
    if let Some(store) = store {
        builder = builder.store(store);
    }
    if let Some(policy) = policy {
        builder = builder.policy(policy);
    }
    builder
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use drift_guard_core::store::Parked;
    use drift_guard_core::{ManualClock, Message, Presence};
    use drift_guard_system::{Process, identify};

    use super::*;

    #[test]
    fn mail_in_flight_to_a_coding_agent_returns_after_the_lease_only_if_it_has_died() {
        let running = Process::find(std::process::id()).unwrap();
        let died = Process { started: running.started + 1, ..running.clone() };
        for (process, pending) in [(running, 0), (died, 1)] {
            let directory = tempfile::tempdir().unwrap();
            let store = directory.path().join("mail.db");
            let clock = Arc::new(ManualClock::default());
            let builder = builder(Some(store.as_ref()), &Settings::default()).unwrap();
            let mailbox = builder.clock(clock.clone()).open("coder").unwrap();

            let mut agent = Presence::new("codex", 0);
            identify(&mut agent, &process);
            mailbox.update_presence(|_| Some(agent.clone())).unwrap();
            mailbox.send(Message::new("ci", "main moved")).unwrap();
            let receipt = mailbox.take().unwrap().unwrap().detach();
            let parked =
                Parked { receipt, blocks: vec![], placements: vec![], note: String::new() };
            mailbox.park(&parked, true).unwrap();

            clock.advance(Policy::default().lease + Duration::from_secs(1));
            assert_eq!(mailbox.pending().unwrap(), pending);
        }
    }
}
