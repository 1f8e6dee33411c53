//! The file's feed, labels and connections.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use drift_guard_core::store::{self, FEED_LENGTH, Feed, Store, UNSEEN};
use drift_guard_core::{Error, StoreErrorKind};
use rusqlite::Connection;

use crate::fixture;
use crate::place::{Place, eventually, mailbox, note};

const START: Option<store::Place> = Some(store::Place::START);

fn store(place: &Place) -> Arc<dyn Store> {
    drift_guard_store::open(&place.url).unwrap()
}

fn read(place: &Place, after: Option<store::Place>) -> Feed {
    store(place).feed(after, 10, Duration::ZERO).unwrap()
}

/// Adds as many items as a feed keeps.
pub fn fill(place: &Place, bytes_each: i64) {
    let fill = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
        INSERT INTO feed SELECT NULL, random(), 'other', zeroblob(?) FROM n";
    Connection::open(place.path())
        .unwrap()
        .execute(fill, [FEED_LENGTH as i64, bytes_each])
        .unwrap();
}

#[test]
fn a_place_is_missed_once_an_item_after_it_is_gone() {
    let place = Place::sqlite();
    let mailbox = place.mailbox();
    mailbox.send(note("first")).unwrap();
    let early = read(&place, None).end;
    fill(&place, 1);
    let whole = read(&place, Some(early));
    assert!(!whole.missed && whole.changes.len() == 10);

    mailbox.send(note("one too many")).unwrap();
    let (late, oldest) = (read(&place, Some(early)), read(&place, START));
    assert_eq!((late.missed, oldest.missed), (true, false));
    assert_eq!([late.changes[0].place, oldest.changes[0].place], [whole.changes[1].place; 2]);

    (0..100).for_each(|n| _ = mailbox.send(note(n)).unwrap());
    let file = Connection::open(place.path()).unwrap();
    let rows: i64 = file.query_row("SELECT count(*) FROM feed", [], |row| row.get(0)).unwrap();
    assert!(rows <= FEED_LENGTH as i64 + 32, "{rows}");
}

#[test]
fn a_place_in_another_file_is_missed() {
    let [one, other] = [(); 2].map(|()| Place::sqlite());
    for _ in 0..2 {
        [&one, &other].iter().for_each(|place| _ = place.mailbox().take().unwrap());
        assert!(read(&other, Some(read(&one, None).end)).missed);
        [&one, &other].iter().for_each(|place| _ = place.mailbox().send(note("hi")).unwrap());
    }
}

#[test]
fn the_watcher_sees_a_send_and_a_deleted_file_and_makes_none() {
    let place = Place::sqlite();
    let (store, sender) = (store(&place), mailbox(place.path().to_str().unwrap()));
    let after = |change: &dyn Fn()| {
        let end = read(&place, None).end;
        std::thread::scope(|scope| {
            let watcher = scope.spawn(|| store.feed(Some(end), 10, Duration::MAX).unwrap());
            change();
            watcher.join().unwrap()
        })
    };
    let feed = after(&|| _ = sender.send(note("hi")).unwrap());
    assert!(!feed.missed && feed.changes[0].mailbox == "coder");
    assert!(after(&|| fs::remove_dir_all(place.directory.path()).unwrap()).missed);
    assert!(!place.directory.path().exists());
    assert_eq!(after(&|| _ = sender.send(note("again")).unwrap()).changes.len(), 1);
}

#[test]
fn a_file_of_format_1_has_the_same_labels_and_places_before_and_after_its_upgrade() {
    let place = Place::sqlite();
    fs::copy(fixture::path("v1.db"), place.path()).unwrap();
    let due = || {
        let (mut pairs, _) = store(&place).labelled("due/", None, 1).unwrap();
        pairs.extend(store(&place).labelled("due/", pairs.last(), 1).unwrap().0);
        assert!(store(&place).labelled("forget/", None, 9).unwrap().0.is_empty());
        pairs
    };
    let (before, end) = (due(), read(&place, None).end);
    assert!(before.iter().all(|pair| pair.label == UNSEEN));
    assert!(before.iter().map(|pair| &pair.mailbox).eq(&store(&place).names().unwrap()));
    assert_eq!(fs::read(place.path()).unwrap(), fs::read(fixture::path("v1.db")).unwrap());

    place.builder().open("new").unwrap().send(note("hi")).unwrap();
    let feed = read(&place, Some(end));
    assert!(!feed.missed && feed.changes[0].mailbox == "new");
    assert_eq!(due(), before);
}

#[cfg(target_os = "linux")]
#[test]
fn many_threads_share_eight_connections() {
    let place = Place::sqlite();
    let (store, log) = (store(&place), place.path().with_extension("db-wal"));
    let connections = || {
        let open = fs::read_dir("/proc/self/fd").unwrap().flatten();
        open.filter(|it| fs::read_link(it.path()).is_ok_and(|path| path == log)).count()
    };
    store.names().unwrap();
    let gate = std::sync::RwLock::new(());
    std::thread::scope(|scope| {
        let shut = gate.write().unwrap();
        for _ in 0..24 {
            scope.spawn(|| {
                let mut wait = |_, _: &mut dyn store::Ledger| {
                    drop(gate.read());
                    Ok(store::Conclusion::Unchanged)
                };
                store.transact("coder", store::Intent::Read, &mut wait).unwrap();
            });
        }
        eventually(|| (connections() >= 8).then_some(()));
        drop(shut);
    });
    assert_eq!(connections(), 8);
}

#[test]
fn an_error_has_its_kind() {
    let kind = |place: &Place| match mailbox(&place.url.replace("60s", "1ms")).send(note("hi")) {
        Err(Error::Store(error)) => error.kind(),
        other => panic!("{other:?}"),
    };
    let [busy, damaged, cut, foreign] = [(); 4].map(|()| Place::sqlite());
    let _files = [(&busy, "BEGIN IMMEDIATE"), (&damaged, "UPDATE records SET value = 7")].map(
        |(place, sql)| {
            place.mailbox().send(note("kept")).unwrap();
            let file = Connection::open(place.path()).unwrap();
            file.execute_batch(sql).map(|()| file).unwrap()
        },
    );
    fs::write(cut.path(), &fs::read(fixture::path("v2.db")).unwrap()[..8192]).unwrap();
    fs::write(foreign.path(), "shopping list\n".repeat(50)).unwrap();
    use StoreErrorKind::*;
    assert_eq!([&busy, &damaged, &cut, &foreign].map(kind), [Busy, Damaged, Damaged, Other]);
}
