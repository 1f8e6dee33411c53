//! What only Postgres has.

mod access;
mod bouncer;
mod failures;

use std::sync::Barrier;
use std::time::Duration;

use drift_guard_core::store::{self, FEED_LENGTH};
use drift_guard_core::{Mailbox, Message, Registry, StoreErrorKind};
use drift_guard_testkit::PostgresServer;

use crate::place::{self, assert_kind, builder, eventually, mailbox, note, pending_texts, roomy};
use crate::relay::Relay;

const PATIENCE: Duration = Duration::from_secs(120);

fn connections(server: &PostgresServer) -> usize {
    server.run("SELECT 1 FROM pg_stat_activity WHERE application_name = 'drift-guard'").len()
}

#[test]
fn many_can_make_the_schema_and_share_a_mailbox_under_any_isolation_level() {
    let server = PostgresServer::start(&["default_transaction_isolation = serializable"]);
    let (url, start) = (server.url(), Barrier::new(8));
    std::thread::scope(|scope| {
        for sender in 0..8 {
            let (builder, start) = (builder(&url), &start);
            scope.spawn(move || {
                start.wait();
                for name in ["coder".into(), sender.to_string()].iter().cycle().take(20) {
                    builder.open(name).unwrap().send(note("hi")).unwrap();
                }
            });
        }
    });
    assert_eq!(mailbox(&url).pending().unwrap(), 80);
    assert_eq!(server.run("SELECT max(number) - count(*) FROM drift_guard.feed"), ["0"]);
}

#[test]
fn schemas_are_separate_stores_and_another_programs_is_left_alone() {
    let server = PostgresServer::start(&[]);
    let in_schema = |schema: &str| mailbox(&format!("{}&schema={schema}", server.url()));
    for schema in ["Team-A", "select", "public"] {
        in_schema(schema).send(note(schema)).unwrap();
        assert_eq!(pending_texts(&in_schema(schema)), [schema]);
    }
    server.run("CREATE SCHEMA shop; CREATE TABLE shop.labels AS SELECT 'fragile' AS text");
    assert_kind(in_schema("shop").send(note("no")), StoreErrorKind::Other, "another program's");
    assert_eq!(server.run("SELECT tablename FROM pg_tables WHERE schemaname = 'shop'"), ["labels"]);
}

#[test]
fn a_dropped_schema_is_made_again_and_a_later_format_is_refused() {
    let server = PostgresServer::start(&[]);
    let mailbox = mailbox(&server.url());
    mailbox.send(note("old")).unwrap();
    server.run("DROP SCHEMA drift_guard CASCADE");
    mailbox.send(note("new")).unwrap();
    assert_eq!(pending_texts(&mailbox), ["new"]);

    server.run(
        "UPDATE drift_guard.drift_guard_format SET version = 3;
         DROP FUNCTION drift_guard.look_2, drift_guard.apply_2",
    );
    assert_kind(mailbox.send(note("no")), StoreErrorKind::Other, "format version 3");
}

#[test]
fn names_keep_their_bytes_and_order_in_any_database() {
    let server = PostgresServer::start(&[]);
    server.run(
        "CREATE DATABASE old TEMPLATE template0 ENCODING LATIN1 LOCALE_PROVIDER icu ICU_LOCALE 'en'",
    );
    let url = server.url().replace("/postgres?", "/old?");
    let (boxes, names) = (Registry::with_builder(builder(&url), 9).unwrap(), ["B", "a", "편지"]);
    names.iter().for_each(|name| assert!(boxes.get(name).unwrap().send(note(name)).is_ok()));
    assert_eq!(boxes.names().unwrap(), names);
}

#[test]
fn a_send_is_usually_one_round_trip() {
    let server = PostgresServer::start(&[]);
    let relay = Relay::to(server.port);
    let mailbox = mailbox(&relay.url(&server.url()));
    mailbox.send(note("first")).unwrap();
    // A sender that was held up for a second looks first, so this takes the best of several.
    let fewest = (0..40).map(|n| {
        let before = relay.requests();
        mailbox.send(note(n).with_id(n.to_string())).unwrap();
        relay.requests() - before
    });
    assert_eq!(fewest.min(), Some(1));
}

#[test]
fn any_number_of_threads_share_eight_connections() {
    let server = PostgresServer::start(&[]);
    let boxes = Registry::with_builder(builder(&server.url()).policy(roomy()), 99).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| boxes.get("waiter").unwrap().wait(Some(PATIENCE)).unwrap());
        std::thread::scope(|scope| {
            for _ in 0..24 {
                scope.spawn(|| {
                    (0..5).for_each(|n| assert!(boxes.get("a").unwrap().send(note(n)).is_ok()))
                });
            }
        });
        assert!((2..=8).contains(&connections(&server)));
        boxes.get("waiter").unwrap().send(note("done")).unwrap();
    });
    assert_eq!(boxes.get("a").unwrap().pending().unwrap(), 120);
}

#[test]
fn it_can_be_used_and_dropped_inside_a_runtime() {
    let server = PostgresServer::start(&[]);
    let url = server.url();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let task = runtime.spawn(async move {
        let mailbox = builder(&url).policy(roomy()).open("coder").unwrap();
        // More calls than a task's budget has room for.
        (0..150).for_each(|n| assert!(mailbox.send(note(n)).is_ok()));
        mailbox.pending().unwrap()
    });
    assert_eq!(runtime.block_on(task).unwrap(), 150);
    eventually(|| (connections(&server) == 0).then_some(()));
}

/// Waits in the feed, for longer than any test may take, until `change` has been made.
fn wait_in_feed(store: &dyn store::Store, change: impl FnOnce()) -> store::Feed {
    let end = store.feed(None, 1, Duration::ZERO).unwrap().end;
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| store.feed(Some(end), 9, 30 * PATIENCE).unwrap());
        change();
        eventually(|| waiting.is_finished().then_some(()));
        waiting.join().unwrap()
    })
}

#[test]
fn a_listener_is_told_and_does_not_poll() {
    let server = PostgresServer::start(&[]);
    let relay = Relay::to(server.port);
    let feed = wait_in_feed(&*place::store(&relay.url(&server.url())), || {
        eventually(|| {
            let before = relay.requests();
            std::thread::sleep(Duration::from_millis(500));
            (relay.requests() == before && connections(&server) == 2).then_some(())
        });
        mailbox(&server.url()).send(note("hi")).unwrap();
    });
    assert_eq!(feed.changes[0].mailbox, "coder");
}

#[test]
fn a_listener_that_finds_unannounced_items_polls() {
    let server = PostgresServer::start(&[]);
    let store = place::store(&server.url());
    let add_silently = || {
        server.run("INSERT INTO drift_guard.feed SELECT max(number) + 1, 'whatever', 'x', '' FROM drift_guard.feed");
    };
    let end = store.feed(None, 1, Duration::ZERO).unwrap().end;
    let slow_poll = || store.feed(Some(end), 9, Duration::from_millis(300)).unwrap().changes.len();
    assert_eq!([slow_poll(), slow_poll()], [0, 0]);
    add_silently();
    assert_eq!(slow_poll(), 1);
    let feed = wait_in_feed(&*store, || {
        std::thread::sleep(Duration::from_millis(200));
        add_silently();
    });
    assert_eq!(feed.changes.len(), 1);
}

#[test]
fn the_feed_is_bounded_and_says_what_was_missed() {
    let server = PostgresServer::start(&[]);
    let store = place::store(&server.url());
    let old = store.feed(None, 1, Duration::ZERO).unwrap().end;
    server.run(&format!(
        "INSERT INTO drift_guard.feed SELECT generate_series(2, {FEED_LENGTH} + 9), 'whatever', 'x', ''"
    ));
    let mailbox = Mailbox::builder().store(store.clone()).open("coder").unwrap();
    (0..64).for_each(|n| assert!(mailbox.send(Message::new("pm", n.to_string())).is_ok()));
    let kept: usize = server.run("SELECT count(*) FROM drift_guard.feed")[0].parse().unwrap();
    assert!((FEED_LENGTH..=FEED_LENGTH + 64).contains(&kept), "{kept}");
    let [after_old, from_start] =
        [old, store::Place::START].map(|place| store.feed(Some(place), 3, Duration::ZERO).unwrap());
    assert_eq!((after_old.missed, from_start.missed), (true, false));
    assert_eq!((after_old.changes.len(), after_old.end), (3, from_start.end));
}
