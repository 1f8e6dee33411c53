//! Recording which agent reads a mailbox. Outside the public contract.

use super::backend::LAST_READ_RESOLUTION;
use super::{Access, Mailbox};
use crate::store::Topics;
use crate::{Presence, Result};

impl Mailbox {
    /// The agent that reads this mailbox, or that last did.
    #[doc(hidden)]
    pub fn presence(&self) -> Result<Option<Presence>> {
        self.transact(Access::Read, |txn| Ok(txn.head.presence.as_deref().cloned()))
    }

    /// Records the agent that `next` makes of the record so far, as seen now, and returns it.
    /// The two are one atomic step, and `next` can be asked more than once.
    ///
    /// That is a claim, a refresh or (with [`Presence::left`]) a release. A refresh writes only
    /// every few seconds, so that an empty boundary is usually a pure read.
    #[doc(hidden)]
    pub fn update_presence(
        &self,
        next: impl Fn(Option<&Presence>) -> Option<Presence>,
    ) -> Result<Option<Presence>> {
        self.transact(Access::Read, |txn| {
            let Some(agent) = next(txn.head.presence.as_deref()) else { return Ok(None) };
            let now = txn.now()?;
            let seen_at = |last_seen| Presence { last_seen, ..agent.clone() };
            let is_fresh = txn.head.presence.as_deref().is_some_and(|known| {
                now.since(known.last_seen) < LAST_READ_RESOLUTION
                    && *known == seen_at(known.last_seen)
            });
            let concerns_waker = txn.head.presence.as_deref().is_some_and(|known| {
                known.waker.is_some()
                    && (&known.waker, known.busy, known.left)
                        != (&agent.waker, agent.busy, agent.left)
            });
            if concerns_waker {
                txn.wake(Topics::MAIL);
            }
            if !is_fresh {
                txn.head.presence = Some(Box::new(seen_at(now)));
            }
            Ok(txn.head.presence.as_deref().cloned())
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

        let claim = |agent: &Presence| {
            mailbox.update_presence(|known| known.is_none().then(|| agent.clone())).unwrap()
        };
        assert!(claim(&first).is_some());
        assert_eq!(claim(&second), None);
        let claimed = recorded();
        assert_eq!((claimed.pid, claimed.last_seen), (1, clock.now()));

        clock.advance(LAST_READ_RESOLUTION / 2);
        mailbox.update_presence(|known| known.cloned()).unwrap();
        assert_eq!(recorded(), claimed);
        clock.advance(LAST_READ_RESOLUTION / 2);
        mailbox.update_presence(|known| known.cloned()).unwrap();
        assert_eq!(recorded().last_seen, clock.now());

        mailbox.update_presence(|_| Some(Presence { left: true, ..first.clone() })).unwrap();
        assert!(recorded().left);
    }
}
