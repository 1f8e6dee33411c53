//! Waits and events: what they cost the server, and what a restart or a flush does to them.

use std::time::Duration;

use drift_guard_core::StoreErrorKind::Down;
use drift_guard_core::store::{self, FEED_LENGTH};
use drift_guard_core::{Fate, Registry, Seq, Waited};
use drift_guard_testkit::RedisServer;

use super::server;
use crate::place::{self, Place, assert_kind, eventually, note, roomy};

const PATIENCE: Option<Duration> = Some(Duration::from_secs(120));

fn figure(place: &Place, name: &str) -> usize {
    let info: String = server(place).run("INFO");
    let value = info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    value.unwrap().parse().unwrap()
}

#[test]
fn any_number_of_waits_share_one_blocked_connection_of_at_most_eight() {
    let place = Place::redis();
    let boxes = Registry::with_builder(place.builder().policy(roomy()), 99).unwrap();
    let mailboxes: Vec<_> = (0..40).map(|n| boxes.get(&n.to_string()).unwrap()).collect();
    std::thread::scope(|scope| {
        for mailbox in &mailboxes {
            scope.spawn(|| assert_eq!(mailbox.wait(PATIENCE).unwrap(), Waited::Mail));
        }
        eventually(|| (boxes.names().unwrap().len() == mailboxes.len()).then_some(()));
        // Waits that polled would never leave the server alone for so long.
        eventually(|| {
            let before = figure(&place, "total_commands_processed");
            std::thread::sleep(Duration::from_millis(300));
            (figure(&place, "total_commands_processed") < before + 5).then_some(())
        });
        eventually(|| (figure(&place, "blocked_clients") == 1).then_some(()));
        // One more is this test's own.
        assert!(figure(&place, "connected_clients") <= 9);
        mailboxes.iter().for_each(|mailbox| assert!(mailbox.send(note("hi")).is_ok()));
    });
}

#[test]
fn a_wait_and_a_subscription_live_through_a_restart() {
    let mut place = Place::on(RedisServer::start(&["appendonly yes", "appendfsync always"]));
    let boxes = Registry::with_builder(place.builder(), 9).unwrap();
    let (waiter, mut events) = (place.mailbox(), boxes.events(None).unwrap());
    let waiting = std::thread::spawn(move || waiter.wait(PATIENCE).unwrap());
    let following = std::thread::spawn(move || events.next(PATIENCE).unwrap().unwrap());
    eventually(|| place.mailbox().status().unwrap().last_read);
    eventually(|| (figure(&place, "blocked_clients") == 2).then_some(()));

    place.server.as_mut().unwrap().kill();
    assert_kind(place.mailbox().send(note("no")), Down, "cannot connect");
    std::thread::sleep(Duration::from_millis(300));
    place.restart();
    place.mailbox().send(note("wake up")).unwrap();
    assert_eq!(waiting.join().unwrap(), Waited::Mail);
    let event = following.join().unwrap();
    assert_eq!((event.seq, event.fate, event.after_gap), (Seq(1), Fate::Pending, false));
}

#[test]
fn after_a_flush_old_numbers_and_positions_name_nothing_new() {
    let place = Place::redis();
    let (sender, boxes) = (place.mailbox(), Registry::with_builder(place.builder(), 9).unwrap());
    let mut events = boxes.events(None).unwrap();
    let old = sender.send(note("old")).unwrap().seq();
    assert!(!events.next(PATIENCE).unwrap().unwrap().after_gap);

    server(&place).run::<()>("FLUSHALL");
    assert_eq!(place.mailbox().send(note("new")).unwrap().seq(), old);
    assert_eq!(sender.fate(old).unwrap(), None);
    assert!(events.next(PATIENCE).unwrap().unwrap().after_gap);
}

#[test]
fn the_feed_is_bounded_and_says_what_was_missed() {
    let place = Place::redis();
    let (store, mailbox) = (place::store(&place.url), place.mailbox());
    let read = |after| store.feed(after, 3, Duration::ZERO).unwrap();
    let empty = read(None).end;
    mailbox.send(note("first")).unwrap();
    let first = read(None).end;
    let mut filler = ::redis::pipe();
    for _ in 1..FEED_LENGTH {
        filler.cmd("XADD").arg("drift-guard:{%}:feed").arg(&["*", "mailbox", "other"]);
    }
    filler.exec(&mut server(&place).connect()).unwrap();
    mailbox.send(note("just kept")).unwrap();
    assert!(!read(Some(first)).missed);

    mailbox.send(note("one too many")).unwrap();
    assert_eq!(server(&place).run::<usize>("XLEN drift-guard:{%}:feed"), FEED_LENGTH + 1);
    let missed = [empty, first, store::Place::START].map(|place| read(Some(place)).missed);
    assert_eq!(missed, [true, true, false]);
}

#[test]
fn a_page_of_names_scans_the_server_only_once() {
    let place = Place::redis();
    let page = || place::store(&place.url).names_from("", 9).unwrap();
    place.mailbox().send(note("hi")).unwrap();
    assert_eq!(page(), ["coder"]);
    server(&place).run::<()>("ACL SETUSER default -scan");
    place.builder().open("tester").unwrap().send(note("hi")).unwrap();
    assert_eq!(page(), ["coder", "tester"]);
}
