//! Recording which agent reads a mailbox. Outside the public contract.

use super::backend::LAST_READ_RESOLUTION;
use super::{Access, Mailbox};
use crate::{Presence, Result};

impl Mailbox {
    /// The agent that reads this mailbox, or that last did.
    #[doc(hidden)]
    pub fn presence(&self) -> Result<Option<Presence>> {
        self.transact(Access::Read, |txn| Ok(txn.head.presence.as_deref().cloned()))
    }

    /// Records `agent` as seen now, if `may` allows it in view of the record so far, and says
    /// whether it did. The two are one atomic step, and `may` can be asked more than once.
    ///
    /// That is a claim, a refresh or (with [`Presence::left`]) a release. A refresh writes only
    /// every few seconds, so that an empty boundary is usually a pure read.
    #[doc(hidden)]
    pub fn record_presence(
        &self,
        agent: &Presence,
        may: impl Fn(Option<&Presence>) -> bool,
    ) -> Result<bool> {
        self.transact(Access::Read, |txn| {
            let now = txn.now()?;
            let known = txn.head.presence.as_deref();
            if !may(known) {
                return Ok(false);
            }
            let seen_at = |last_seen| Presence { last_seen, ..agent.clone() };
            let is_fresh = known.is_some_and(|known| {
                now.since(known.last_seen) < LAST_READ_RESOLUTION
                    && *known == seen_at(known.last_seen)
            });
            if !is_fresh {
                txn.head.presence = Some(Box::new(seen_at(now)));
            }
            Ok(true)
        })
    }
}

#[cfg(all(test, not(drift_guard_loom)))]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{Clock, ManualClock};

    #[test]
    fn a_claim_is_conditional_and_a_refresh_is_coarse() {
        let clock = Arc::new(ManualClock::default());
        let mailbox = Mailbox::builder().clock(clock.clone()).open("api").unwrap();
        let (first, second) = (Presence::new("codex", 1), Presence::new("gemini", 2));
        let recorded = || mailbox.status().unwrap().presence.unwrap();

        assert!(mailbox.record_presence(&first, |known| known.is_none()).unwrap());
        assert!(!mailbox.record_presence(&second, |known| known.is_none()).unwrap());
        let claimed = recorded();
        assert_eq!((claimed.pid, claimed.last_seen), (1, clock.now()));

        clock.advance(LAST_READ_RESOLUTION / 2);
        mailbox.record_presence(&first, |_| true).unwrap();
        assert_eq!(recorded(), claimed);
        clock.advance(LAST_READ_RESOLUTION / 2);
        mailbox.record_presence(&first, |_| true).unwrap();
        assert_eq!(recorded().last_seen, clock.now());

        mailbox.record_presence(&Presence { left: true, ..first }, |_| true).unwrap();
        assert!(recorded().left);
    }
}
