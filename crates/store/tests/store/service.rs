//! What a service needs of every store: events, waits, claims, paging and upkeep.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use drift_guard_core::store::{self, Labelled};
use drift_guard_core::{Events, Fate, ManualClock, Policy, Position, Registry, Seq, Waited};

use crate::child::Process;
use crate::place::{self, Place, builder, eventually, note, on_every_store, roomy};
use crate::records;

const NOW: Option<Duration> = Some(Duration::ZERO);
const PATIENCE: Option<Duration> = Some(Duration::from_secs(120));

on_every_store! {
    one_mailboxs_events_resume_from_a_position,
    all_mailboxes_events_resume_from_any_position,
    a_follower_of_busy_senders_skips_no_event,
    another_stores_position_is_a_gap,
    another_process_wakes_a_wait_that_writes_nothing,
    a_killed_workers_mailbox_goes_to_the_next,
    each_mailbox_goes_to_one_worker,
    names_come_in_pages_in_byte_order,
    labels_come_in_pages_and_go_with_their_mailbox,
    prune_removes_only_what_is_empty_and_idle,
    an_idle_mailbox_is_forgotten,
}

fn registry(place: &Place) -> Registry {
    Registry::with_builder(place.builder(), 1000).unwrap()
}

fn read_all(mut events: Events) -> Vec<drift_guard_core::Event> {
    std::iter::from_fn(|| events.next(NOW).unwrap()).collect()
}

/// As it would be after a restart.
fn saved(position: Position) -> Option<Position> {
    Some(position.to_string().parse().unwrap())
}

fn one_mailboxs_events_resume_from_a_position(place: &Place) {
    let mut events = place.mailbox().events(None).unwrap();
    let mailbox = place.mailbox();
    mailbox.send(note("first")).unwrap();
    place.builder().open("other").unwrap().send(note("not its own")).unwrap();
    let first = events.next(PATIENCE).unwrap().unwrap();
    assert_eq!((&*first.agent, first.seq, first.fate), ("coder", Seq(1), Fate::Pending));

    mailbox.take().unwrap().unwrap().commit().unwrap();
    let later = read_all(place.mailbox().events(saved(first.position)).unwrap());
    let fates: Vec<_> = later.iter().map(|event| (event.fate, event.after_gap)).collect();
    assert_eq!(fates, [(Fate::InFlight, false), (Fate::Delivered, false)]);
    assert_eq!(place.mailbox().message(Seq(1)).unwrap(), Some(note("first")));
}

fn all_mailboxes_events_resume_from_any_position(place: &Place) {
    let (boxes, from_empty) = (registry(place), registry(place).events(None).unwrap());
    for name in ["b", "a", "b"] {
        boxes.get(name).unwrap().send(note(name)).unwrap();
    }
    boxes.get("b").unwrap().take().unwrap().unwrap().commit().unwrap();
    let all = read_all(from_empty);
    let said = all.iter().map(|it| format!("{}{} {}", it.agent, it.seq, it.fate.as_str()));
    assert_eq!(
        said.collect::<Vec<_>>().join(", "),
        "b1 pending, a1 pending, b2 pending, b1 in_flight, b2 in_flight, b1 delivered, b2 delivered"
    );
    assert!(all.iter().all(|event| !event.after_gap));
    let other = registry(place);
    assert_eq!(read_all(other.events(Some(Position::START)).unwrap()).len(), all.len());
    for (at, event) in all.iter().enumerate() {
        assert_eq!(read_all(other.events(saved(event.position)).unwrap()), all[at + 1..]);
    }
    assert_eq!(read_all(other.events(None).unwrap()), []);
}

/// A feed whose items became visible out of order would let the follower pass one.
pub fn a_follower_of_busy_senders_skips_no_event(place: &Place) {
    const EACH: u64 = 80;
    let mut events = registry(place).events(None).unwrap();
    std::thread::scope(|scope| {
        for name in 0..4 {
            let mailbox = place.builder().policy(roomy()).open(&name.to_string()).unwrap();
            scope.spawn(move || (0..EACH).for_each(|n| assert!(mailbox.send(note(n)).is_ok())));
        }
        let mut latest = [0; 4];
        while latest != [EACH; 4] {
            let event = events.next(PATIENCE).unwrap().unwrap();
            let latest = &mut latest[event.agent.parse::<usize>().unwrap()];
            *latest += 1;
            assert_eq!((event.seq, event.after_gap), (Seq(*latest), false));
        }
    });
}

fn another_stores_position_is_a_gap(place: &Place) {
    let elsewhere = Place::sqlite();
    for place in [place, &elsewhere] {
        (0..3).for_each(|n| assert!(place.mailbox().send(note(n)).is_ok()));
    }
    let foreign = read_all(registry(&elsewhere).events(Some(Position::START)).unwrap())[0].position;
    let events = read_all(registry(place).events(Some(foreign)).unwrap());
    let gaps: Vec<_> = events.iter().map(|event| (event.seq.0, event.after_gap)).collect();
    assert_eq!(gaps, [(1, true), (2, false), (3, false)]);
}

fn another_process_wakes_a_wait_that_writes_nothing(place: &Place) {
    let (waiter, observer) =
        (place.mailbox_with(Policy::default().with_history(7)), place.mailbox());
    let waiting = std::thread::spawn(move || waiter.wait(PATIENCE).unwrap());
    eventually(|| (observer.status().unwrap().policy.history == 7).then_some(()));

    // The waiter looks again after this, and must not put its own policy back.
    let rival = place.mailbox_with(Policy::default().with_history(9));
    assert!(rival.take().unwrap().is_none());
    let before = records::all(place, "coder");
    Process::start(&["send-one", &Place::sqlite().url, "elsewhere"]).succeeds();
    std::thread::sleep(Duration::from_millis(200));
    assert_eq!(records::all(place, "coder"), before);
    assert!(!waiting.is_finished());

    Process::start(&["send-one", &place.url, "wake up"]).succeeds();
    assert_eq!(waiting.join().unwrap(), Waited::Mail);
    assert_eq!(observer.status().unwrap().policy.history, 9);
}

fn short_lease() -> Policy {
    Policy::default().with_lease(Duration::from_secs(2))
}

/// Claims a mailbox, takes its mail, says so, and never finishes.
pub fn work_for_ever(url: &str, directory: &str) {
    let boxes = Registry::with_builder(builder(url).policy(short_lease()), 10).unwrap();
    let claim = boxes.next_claim(None).unwrap().unwrap();
    let _batch = claim.mailbox().take().unwrap().unwrap();
    fs::write(Path::new(directory).join("claimed"), "").unwrap();
    loop {
        std::thread::park();
    }
}

fn a_killed_workers_mailbox_goes_to_the_next(place: &Place) {
    let directory = place.directory.path();
    let worker = Process::start(&["work", &place.url, directory.to_str().unwrap()]);
    place.mailbox().send(note("hello?")).unwrap();
    eventually(|| directory.join("claimed").exists().then_some(()));
    assert!(place.mailbox().claim().unwrap().is_none());

    let boxes = registry(place);
    let heir = std::thread::spawn(move || boxes.next_claim(PATIENCE).unwrap().unwrap());
    drop(worker);
    let claim = heir.join().unwrap();
    let batch = eventually(|| claim.mailbox().take().unwrap());
    let entry = batch.entries().next().unwrap();
    assert_eq!((claim.mailbox().name(), &entry.message), ("coder", &note("hello?")));
}

pub fn each_mailbox_goes_to_one_worker(place: &Place) {
    let mut names: Vec<_> = (0..20).map(|n| format!("chat-{n}")).collect();
    let workers = [(); 4].map(|()| {
        let boxes = registry(place);
        std::thread::spawn(move || [(); 5].map(|()| boxes.next_claim(PATIENCE).unwrap().unwrap()))
    });
    let boxes = registry(place);
    names.iter().for_each(|name| assert!(boxes.get(name).unwrap().send(note("hi")).is_ok()));
    let claims: Vec<_> = workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect();
    let mut claimed: Vec<_> = claims.iter().map(|claim| claim.mailbox().name()).collect();
    claimed.sort();
    names.sort();
    assert_eq!(claimed, names);
    assert!(boxes.next_claim(NOW).unwrap().is_none());
}

pub fn names_come_in_pages_in_byte_order(place: &Place) {
    let (boxes, names) =
        (registry(place), ["B", "Z", "_", "a", "a b", "a-", "aa", "z", "é", "편지"]);
    names.iter().rev().for_each(|name| assert!(boxes.get(name).unwrap().send(note("hi")).is_ok()));
    let mut after = None;
    for page in names.chunks(3) {
        assert_eq!(boxes.names_after(after, 3).unwrap(), page);
        after = page.last().copied();
    }
    assert_eq!(boxes.names_after(after, 3).unwrap(), [""; 0]);
    assert_eq!(boxes.names_after(Some("b"), usize::MAX).unwrap(), names[7..]);
    assert_eq!(boxes.names_after(None, 0).unwrap(), [""; 0]);
}

pub fn labels_come_in_pages_and_go_with_their_mailbox(place: &Place) {
    // With one time for all, they have the same label.
    let builder = place.builder().clock(Arc::new(ManualClock::default()));
    let (boxes, store) = (Registry::with_builder(builder, 10).unwrap(), place::store(&place.url));
    ["c", "a", "b"].iter().for_each(|it| assert!(boxes.get(it).unwrap().send(note("hi")).is_ok()));
    let page = |prefix, after: Option<&Labelled>| store.labelled(prefix, after, 2).unwrap().0;
    let names = |page: &[Labelled]| String::from_iter(page.iter().map(|it| &*it.mailbox));
    let first = page("due/", None);
    assert_eq!([names(&first), names(&page("due/", first.last()))], ["ab", "c"]);
    assert_eq!([names(&page("du!", None)), names(&page("duf", None))], ["", ""]);

    boxes.end("a").unwrap();
    boxes.get("b").unwrap().take().unwrap().unwrap().commit().unwrap();
    assert_eq!(names(&page("due/", None)), "c");
    let feed = store.feed(Some(store::Place::START), 2, Duration::ZERO).unwrap();
    assert_eq!((feed.changes.len(), feed.end, feed.missed), (2, feed.changes[1].place, false));
}

fn prune_removes_only_what_is_empty_and_idle(place: &Place) {
    let (clock, hour) = (Arc::new(ManualClock::default()), Duration::from_secs(3600));
    let boxes = Registry::with_builder(place.builder().clock(clock.clone()), 10).unwrap();
    let read = |name| boxes.get(name).unwrap().take().unwrap().unwrap().commit().unwrap();
    for name in ["idle", "recent", "unread"] {
        boxes.get(name).unwrap().send(note("hi")).unwrap();
    }
    read("idle");
    clock.advance(2 * hour);
    read("recent");
    assert_eq!(boxes.prune(hour, true).unwrap().removed, ["idle"]);
    assert_eq!(boxes.names().unwrap(), ["idle", "recent", "unread"]);
    assert_eq!(boxes.prune(hour, false).unwrap().removed, ["idle"]);
    assert_eq!(boxes.names().unwrap(), ["recent", "unread"]);
    assert!(records::all(place, "idle").is_empty());
}

fn an_idle_mailbox_is_forgotten(place: &Place) {
    let policy = Policy::default().with_forget_after(Some(Duration::from_secs(1)));
    let boxes = Registry::with_builder(place.builder().policy(policy), 1000).unwrap();
    for name in ["idle", "unread"] {
        let mailbox = boxes.get(name).unwrap();
        assert!(mailbox.take().unwrap().is_none());
        mailbox.send(note("hi")).unwrap();
    }
    boxes.get("idle").unwrap().take().unwrap().unwrap().commit().unwrap();
    // Making a mailbox is what clears old ones away.
    let mut made = 0..;
    eventually(|| {
        std::thread::sleep(Duration::from_millis(200));
        boxes.get(&made.next().unwrap().to_string()).unwrap().take().unwrap();
        records::all(place, "idle").is_empty().then_some(())
    });
    assert_eq!(boxes.get("unread").unwrap().pending().unwrap(), 1);
}
