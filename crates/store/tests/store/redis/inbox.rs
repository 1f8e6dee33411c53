//! A mailbox with many senders, whose plain mail is appended with no transaction.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use drift_guard_core::StoreErrorKind::Damaged;
use drift_guard_core::store::{Appended, Intent, Operation, Plain, Store, StoreResult};
use drift_guard_core::{Fate, Mailbox, Message, Overflow, Policy, Position, Registry, Sent, Seq};

use super::{RECORDS, round_trips, server};
use crate::place::{self, Place, assert_kind, note, pending_texts, roomy};
use crate::relay::{Fault, Relay};

/// A store whose mailboxes always seem to have rivals, and so keep their inboxes open.
struct Busy {
    store: Arc<dyn Store>,
    server: Mutex<::redis::Connection>,
    appends: AtomicUsize,
}

impl Busy {
    fn at(place: &Place, url: &str) -> Arc<Self> {
        let server = Mutex::new(server(place).connect());
        Arc::new(Self { store: place::store(url), server, appends: AtomicUsize::new(0) })
    }

    fn mark(&self, mailbox: &str) {
        let script = "if redis.call('EXISTS', KEYS[1]) == 1 then
            redis.call('HSET', KEYS[1], '#busy', redis.call('TIME')[1] * 1000 + 500) end";
        let mut mark = ::redis::cmd("EVAL");
        mark.arg(script).arg(1).arg(RECORDS.replace("coder", mailbox));
        mark.exec(&mut *self.server.lock().unwrap()).unwrap();
    }

    /// The mailbox `coder`, with two messages and an open inbox.
    fn open(self: &Arc<Self>, policy: Policy) -> Mailbox {
        let mailbox = Mailbox::builder().store(self.clone()).policy(policy).open("coder").unwrap();
        ["a", "b"].iter().for_each(|text| assert!(mailbox.send(note(text)).is_ok()));
        mailbox
    }
}

impl std::fmt::Debug for Busy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.store.fmt(f)
    }
}

impl Store for Busy {
    fn transact(&self, name: &str, intent: Intent, work: &mut Operation<'_>) -> StoreResult<()> {
        self.mark(name);
        self.store.transact(name, intent, work)
    }

    fn send(
        &self,
        name: &str,
        plain: Option<Plain<'_>>,
        work: &mut Operation<'_>,
    ) -> StoreResult<Option<Appended>> {
        self.mark(name);
        let appended = self.store.send(name, plain, work)?;
        self.appends.fetch_add(usize::from(appended.is_some()), Relaxed);
        Ok(appended)
    }

    fn names(&self) -> StoreResult<Vec<String>> {
        self.store.names()
    }
}

#[test]
fn the_property_suite_passes_with_appends() {
    let place = Place::redis();
    let busy = Busy::at(&place, &place.url);
    drift_guard_core::testing::check_against_model(&Mailbox::builder().store(busy.clone()), 128);
    let appends = busy.appends.load(Relaxed);
    assert!(appends >= 20, "only {appends} sends were appended");
}

#[test]
fn senders_that_take_turns_need_one_round_trip_each() {
    let place = Place::redis();
    let senders = [(); 4].map(|()| Busy::at(&place, &place.url).open(roomy()));
    let trips = round_trips(&place, || {
        for n in 0..1000 {
            let sent = senders[n % 4].send(note(n).with_id(n.to_string())).unwrap();
            assert_eq!(sent, Sent::Queued(Seq(n as u64 + 9)));
        }
    });
    assert!(trips < 1200, "{trips} round trips for 1000 sends");
    assert_eq!(senders[0].send(note("again").with_id("999")).unwrap(), Sent::Duplicate(Seq(1008)));
    assert_eq!(senders[1].send(note("again").with_id("0")).unwrap(), Sent::Duplicate(Seq(9)));
    assert!(
        pending_texts(&place.mailbox())[8..].iter().cloned().eq((0..1000).map(|n| n.to_string()))
    );
}

#[test]
fn a_flood_keeps_the_bound_and_each_accepted_message_is_delivered_once() {
    let place = Place::redis();
    let policy = Policy::default().with_max_messages(20).with_overflow(Overflow::Reject);
    let agent = place.mailbox_with(policy.clone());
    let flood = |sender: usize| {
        let mailbox = place.mailbox_with(policy.clone());
        let send = |n| mailbox.send(Message::new(sender.to_string(), format!("{sender} {n}")));
        let accepted = (0..150).filter_map(|n| match send(n) {
            Ok(sent) => Some((sent.seq(), format!("{sender} {n}"))),
            Err(drift_guard_core::Error::Refused(_)) => None,
            Err(error) => panic!("{error}"),
        });
        accepted.collect::<Vec<_>>()
    };
    std::thread::scope(|scope| {
        let senders: Vec<_> = (0..6).map(|sender| scope.spawn(move || flood(sender))).collect();
        let mut delivered = BTreeSet::new();
        while senders.iter().any(|it| !it.is_finished()) || agent.pending().unwrap() > 0 {
            let Some(batch) = agent.take().unwrap() else { continue };
            assert!(batch.len() + agent.pending().unwrap() <= 20);
            for entry in batch.entries() {
                assert!(delivered.insert((entry.seq, entry.message.text().to_owned())));
            }
            batch.commit().unwrap();
        }
        assert_eq!(delivered, senders.into_iter().flat_map(|it| it.join().unwrap()).collect());
    });
}

#[test]
fn an_append_is_an_event_once_in_each_log() {
    let place = Place::redis();
    let busy = Busy::at(&place, &place.url);
    let sender = busy.open(roomy());
    sender.send(note("c")).unwrap();
    assert_eq!(busy.appends.load(Relaxed), 1);
    place.mailbox().take().unwrap().unwrap().commit().unwrap();

    let boxes = Registry::with_builder(place.builder(), 9).unwrap();
    let logs = [boxes.events(Some(Position::START)), place.mailbox().events(Some(Position::START))];
    let [of_store, of_mailbox] = logs.map(|events| {
        let mut events = events.unwrap();
        let all = std::iter::from_fn(|| events.next(Some(Duration::ZERO)).unwrap());
        all.filter(|it| it.seq == Seq(3)).map(|it| (it.fate, it.at)).collect::<Vec<_>>()
    });
    assert_eq!(of_store, of_mailbox);
    assert!(of_store.iter().map(|it| it.0).eq([Fate::Pending, Fate::InFlight, Fate::Delivered]));
}

#[test]
fn a_lost_request_or_reply_appends_once() {
    let place = Place::redis();
    let relay = Relay::to(server(&place).port);
    let sender = Busy::at(&place, &relay.url(&place.url)).open(roomy());
    let mut expected = vec!["a", "b"];
    for (loses_reply, is_folded) in [(true, false), (false, false), (true, true), (false, true)] {
        let rival = Mailbox::builder().store(Busy::at(&place, &place.url)).open("coder").unwrap();
        // A message with a key needs a transaction, which folds the inbox.
        let keyed = note("keyed").with_key(expected.len().to_string());
        let meanwhile = Box::new(move || assert!(!is_folded || rival.send(keyed).is_ok()));
        relay.spoil("\r\nappend\r\n", Fault { loses_reply, meanwhile });
        let at = expected.len() + usize::from(is_folded && !loses_reply);
        assert_eq!(sender.send(note("once")).unwrap(), Sent::Queued(Seq(at as u64 + 1)));
        expected.extend(is_folded.then_some("keyed"));
        expected.insert(at, "once");
        assert_eq!(pending_texts(&place.mailbox()), expected);
    }
}

#[test]
fn a_damaged_append_fails_its_mailbox_and_the_rest_is_salvaged() {
    let place = Place::redis();
    let sender = Busy::at(&place, &place.url).open(roomy());
    ["c", "d"].iter().for_each(|text| assert!(sender.send(note(text)).is_ok()));
    assert_eq!(server(&place).run::<usize>(&format!("HSET {RECORDS} #+3 noise")), 0);
    assert_kind(place.mailbox().take(), Damaged, "damaged");

    let salvage = place.mailbox().salvage().unwrap();
    assert!(salvage.entries.iter().map(|entry| entry.message.text()).eq(["a", "b", "d"]));
    assert_eq!(salvage.unreadable, 1);
    assert!(place.mailbox().erase_damaged(&salvage).unwrap());
    assert_eq!(place::store(&place.url).names_from("", 9).unwrap(), [""; 0]);
}
