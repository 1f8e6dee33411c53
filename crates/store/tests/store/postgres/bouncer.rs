//! Behind PgBouncer in transaction mode.

use drift_guard_core::StoreErrorKind::Other;
use drift_guard_testkit::PgBouncer;

use super::{assert_kind, wait_in_feed};
use crate::place::{self, Place, mailbox, note};
use crate::{every_store, service};

fn behind_bouncer() -> (Place, PgBouncer) {
    let mut place = Place::postgres();
    let bouncer = PgBouncer::before(place.postgres.as_ref().unwrap());
    place.url = bouncer.url();
    (place, bouncer)
}

#[test]
fn rivals_share_its_few_server_connections() {
    let (place, _bouncer) = behind_bouncer();
    service::a_follower_of_busy_senders_skips_no_event(&place);
    every_store::two_takers_never_hold_the_same_message(&place);
}

#[test]
fn a_wait_is_woken_without_notifications() {
    let (place, bouncer) = behind_bouncer();
    let store = place::store(&place.url);
    for round in 0..5 {
        let feed = wait_in_feed(&*store, || {
            std::thread::sleep(std::time::Duration::from_millis(100));
            mailbox(&place.url).send(note(round)).unwrap();
        });
        assert_eq!(feed.changes.len(), 1);
    }
    // It logs each notification that it has no client for, and only the trial may be one.
    assert!(bouncer.log().matches("when not linked").count() <= 1, "{}", bouncer.log());
}

#[test]
fn its_refusals_are_not_an_outage() {
    let (place, _bouncer) = behind_bouncer();
    let refusal = |from, to| mailbox(&place.url.replace(from, to)).pending();
    assert_kind(refusal("hunter2", "wrong"), Other, "refused the user name or password");
    assert_kind(refusal("/postgres?", "/other?"), Other, "no such database");
}
