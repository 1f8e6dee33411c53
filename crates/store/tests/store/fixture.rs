//! Stores in each format, which every later release must read.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use drift_guard_core::report::Report;
use drift_guard_core::store::{Parked, Placement};
use drift_guard_core::{
    Dedup, Eviction, Fate, Kind, Mailbox, ManualClock, Message, Policy, Position, Presence,
    Registry, Result, Sent, Seq, Site, TakeOptions,
};
use serde_json::Value;

use crate::fixture_readers::{self, WOKEN};
use crate::fixture_talk::{self, TALK};
use crate::place::{Place, builder, note, on_every_store};
use crate::records;

pub const SECOND: Duration = Duration::from_secs(1);
const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);
const CLOSED: &str = "closed{편지}";
/// Has the records that format 1 lacks.
pub const TROUBLED: &str = "troubled";

pub fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn policy() -> Policy {
    Policy::default().with_dedup(Dedup::Content).with_tag(true).with_history(100)
}

/// In the order sent, so that the first has `Seq` 1.
pub fn messages() -> [Message; 11] {
    [
        Message::new("pm", "returned"),
        Message::new("pm", "too large ".repeat(100)),
        Message::new("ci", "expired").with_ttl(SECOND),
        Message::new("ci", "superseded").with_key("build"),
        Message::new("ci", "delivered").with_key("build").with_id("old"),
        Message::new("pm", "in flight").with_id("flying"),
        Message::new("pm", "two\n  lines ✉").with_kind(Kind::User).with_id("new"),
        Message::new("ci", "build 40%").with_key("build"),
        Message::new("ci", "main is red").with_kind(Kind::System).with_urgent(true),
        Message::new("ci", "build 41%").with_key("build").with_ttl(3600 * SECOND),
        Message::new("qa", "not yet in a lane"),
    ]
}

fn presence() -> Presence {
    let mut presence = Presence::new("codex", 4242);
    (presence.directory, presence.host) = ("/srv/api".into(), "build-1".into());
    (presence.instance, presence.session) = ("77".into(), Some("s-1".into()));
    presence.subagents = 2;
    presence
}

pub fn open(place: &Place, elapsed: Duration) -> (Mailbox, Arc<ManualClock>) {
    open_named(place, "coder", elapsed)
}

pub fn open_named(place: &Place, name: &str, elapsed: Duration) -> (Mailbox, Arc<ManualClock>) {
    let clock = Arc::new(ManualClock::default());
    clock.advance(elapsed);
    (place.builder().clock(clock.clone()).open(name).unwrap(), clock)
}

pub fn write(place: &Place) {
    place.mailbox_with(policy()).send(messages()[0].clone()).unwrap();
    let (mailbox, clock) = open(place, Duration::ZERO);
    let send = |range: std::ops::Range<usize>| {
        for message in &messages()[range] {
            mailbox.send(message.clone()).unwrap();
        }
    };
    mailbox.drain().unwrap();
    send(1..5);
    clock.advance(SECOND);
    let batch = mailbox.take_with(&TakeOptions::new().budget(500)).unwrap().unwrap();
    let block = batch.blocks().remove(0);
    let placement = Placement { conversation: "chat".into(), anchor: "call-1".into(), block };
    batch.commit_recording(vec![placement]).unwrap();
    send(5..6);
    let _receipt = mailbox.take_with(&TakeOptions::new().holder("chat")).unwrap().unwrap().detach();
    send(6..11);
    mailbox.update_presence(|_| Some(presence())).unwrap();
    let forgetful = Policy::default().with_forget_after(Some(CENTURY));
    place.builder().policy(forgetful).open(CLOSED).unwrap().close().unwrap();
    write_life_cycle(&open_named(place, TROUBLED, Duration::ZERO).0);
    fixture_talk::write(place);
    fixture_readers::write(place);
}

fn write_life_cycle(mailbox: &Mailbox) {
    let refuse = || {
        let receipt = mailbox.take().unwrap().unwrap().detach();
        mailbox.report(Report::Refused(receipt, Site::PendingUser, "filtered".into()));
    };
    mailbox.send(note("refused")).unwrap();
    refuse();
    for _ in 0..2 {
        refuse();
        mailbox.report(Report::AnsweredWithoutMail);
    }

    mailbox.send(note("lent")).unwrap();
    // As if its process had died.
    std::mem::forget(mailbox.hand_back().unwrap());

    mailbox.send(note("parked")).unwrap();
    refuse();
    let batch = mailbox.take().unwrap().unwrap();
    let blocks = batch.blocks();
    let receipt = batch.detach();
    mailbox.retake(&receipt, &TakeOptions::new()).unwrap();
    let parked = Parked { receipt, blocks, placements: Vec::new(), note: "turn 3".into() };
    mailbox.park(&parked, false).unwrap();
    std::mem::forget(mailbox.claim().unwrap().unwrap());
}

/// Touches every record, and returns the mail.
pub fn read_everything(place: &Place) -> Result<Vec<Message>> {
    let (mailbox, _) = open(place, 100 * SECOND);
    drift_guard_store::open(&place.url).unwrap().names()?;
    mailbox.placements("chat")?;
    (1..=11).try_for_each(|seq| mailbox.fate(Seq(seq)).map(drop))?;
    Ok(mailbox.take()?.iter().flat_map(|it| it.entries()).map(|it| it.message.clone()).collect())
}

/// Checks all that can be seen without a write.
pub fn look(place: &Place) {
    assert!(place.builder().open(CLOSED).unwrap().status().unwrap().closed);

    let (mailbox, _) = open(place, SECOND);
    let status = mailbox.status().unwrap();
    assert_eq!((status.pending, status.in_flight, status.counters.queued), (4, 1, 11));
    assert_eq!(status.policy, policy());
    let mut agent = *status.presence.unwrap();
    agent.last_seen = presence().last_seen;
    assert_eq!(agent, presence());

    use Fate::*;
    let fates = [Returned, Evicted(Eviction::TooLarge), Expired, Superseded, Delivered, InFlight];
    let fates = fates.into_iter().chain([Pending, Superseded, Pending, Pending, Pending]);
    for (seq, fate) in (1..).zip(fates) {
        assert_eq!(mailbox.fate(Seq(seq)).unwrap(), Some(fate), "the fate of {seq}");
    }
    let owners = ["old", "flying", "new"].map(|id| mailbox.seq_of(id).unwrap().unwrap().0);
    assert_eq!(owners, [5, 6, 7]);
    let [placement] = &mailbox.placements("chat").unwrap()[..] else { panic!("one placement") };
    assert!(placement.anchor == "call-1" && placement.block.text.contains("from ci: delivered"));
}

/// Checks that the digest, the lease, the lanes and the time to live all still act.
fn act(place: &Place) {
    let (mailbox, clock) = open(place, SECOND);
    assert_eq!(mailbox.send(messages()[10].clone()).unwrap().seq(), Seq(11));
    clock.advance(policy().lease);
    let batch = mailbox.take().unwrap().unwrap();
    let expected = [5, 6, 8, 9, 10].map(|index| messages()[index].clone());
    assert!(batch.entries().map(|entry| &entry.message).eq(&expected));
    drop(batch);
    clock.advance(3600 * SECOND);
    assert_eq!(mailbox.fate(Seq(10)).unwrap(), Some(Fate::Expired));
    assert_eq!(mailbox.take().unwrap().unwrap().commit().unwrap().delivered, 4);
}

fn check_life_cycle(place: &Place) {
    let (mailbox, clock) = open_named(place, TROUBLED, Duration::ZERO);
    let [refused] = &mailbox.undeliverable().unwrap()[..] else { panic!("one is undeliverable") };
    assert_eq!((refused.message.text(), &*refused.reason), ("refused", "filtered"));
    assert_eq!(mailbox.fate(Seq(1)).unwrap(), Some(Fate::Undeliverable));
    let parked = mailbox.parked().unwrap().unwrap();
    assert!(parked.note == "turn 3" && parked.blocks[0].text.contains("parked"));
    assert_eq!(mailbox.status().unwrap().in_flight, 2);
    assert!(mailbox.claim().unwrap().is_none(), "another worker has it");

    clock.advance(Policy::default().lease);
    assert!(mailbox.claim().unwrap().is_some());
    let pending = mailbox.peek(9).unwrap();
    let pending = pending.iter().map(|entry| (entry.message.text(), entry.repeat));
    assert_eq!(pending.collect::<Vec<_>>(), [("lent", false), ("parked", true)]);
    fixture_talk::check(place);
    fixture_readers::check(place);
}

/// Checks the event log, the kept text, the feed and the labels.
fn check_history(place: &Place) {
    let (mailbox, _) = open(place, SECOND);
    assert_eq!(mailbox.message(Seq(5)).unwrap(), Some(messages()[4].clone()));
    let registry = Registry::with_builder(place.builder(), 1).unwrap();
    for events in [mailbox.events(Some(Position::START)), registry.events(Some(Position::START))] {
        let mut events = events.unwrap();
        let events = std::iter::from_fn(|| events.next(Some(Duration::ZERO)).unwrap());
        let fifth = events.filter(|event| event.agent == "coder" && event.seq == Seq(5));
        let fates: Vec<_> = fifth.map(|event| event.fate).collect();
        assert_eq!(fates, [Fate::Pending, Fate::InFlight, Fate::Delivered]);
    }

    let store = drift_guard_store::open(&place.url).unwrap();
    for (prefix, expected) in [
        ("due/", &["coder", TALK, TROUBLED, WOKEN][..]),
        ("forget/", &[CLOSED]),
        ("reader/", &["coder", WOKEN]),
    ] {
        let (pairs, _) = store.labelled(prefix, None, 99).unwrap();
        let names: BTreeSet<_> = pairs.iter().map(|pair| pair.mailbox.as_str()).collect();
        assert_eq!(Vec::from_iter(names), expected, "{prefix}");
    }
}

fn load(place: &Place, version: &str) {
    #[cfg(feature = "postgres-tests")]
    if let Some(server) = &place.postgres {
        server.run(&fs::read_to_string(path(&format!("{version}.sql"))).unwrap());
        return;
    }
    #[cfg(feature = "redis-tests")]
    if let Some(server) = &place.server {
        use ::redis::ConnectionLike;
        let commands = fs::read(path(&format!("{version}.resp"))).unwrap();
        let count =
            commands.windows(4).filter(|word| matches!(*word, b"HSET" | b"XADD" | b"ZADD")).count();
        server.connect().req_packed_commands(&commands, 0, count).unwrap();
        return;
    }
    fs::copy(path(&format!("{version}.db")), place.path()).unwrap();
}

/// The first letters of the keys.
fn kinds(place: &Place, mailboxes: &[&str]) -> String {
    let keys = mailboxes.iter().flat_map(|mailbox| records::all(place, mailbox).into_keys());
    String::from_iter(keys.map(|key| char::from(key[0])).collect::<BTreeSet<_>>())
}

fn names(place: &Place) -> Vec<String> {
    drift_guard_store::open(&place.url).unwrap().names().unwrap()
}

on_every_store! {
    what_this_release_writes_reads_the_same,
    format_2_opens_whole,
    @not_on_postgres
    format_1_is_read_as_it_is_and_upgraded_by_a_write,
    format_1_opens_whole_after_its_upgrade,
    a_receipt_of_format_1_settles_its_batch,
    the_upgrade_is_one_warning,
}

fn format_1_is_read_as_it_is_and_upgraded_by_a_write(place: &Place) {
    load(place, "v1");
    assert_eq!(names(place), [CLOSED, "coder"]);
    assert_eq!(kinds(place, &["coder"]), "bdfhijklmnrswx", "it holds every kind of record");
    let before = records::all(place, "coder");
    look(place);
    assert_eq!((records::format(place), records::all(place, "coder")), (1, before));
    act(place);
    assert_eq!(records::format(place), 2);
}

fn format_1_opens_whole_after_its_upgrade(place: &Place) {
    load(place, "v1");
    let (mailbox, clock) = open(place, SECOND);
    assert_eq!(mailbox.send(messages()[6].clone()).unwrap(), Sent::Duplicate(Seq(7)));
    assert_eq!(kinds(place, &["coder"]), "bcdfhiklmnrsuwx");
    let root = &records::all(place, "coder")[&b"n"[..]];
    assert_eq!([&root["head"]["policy"], &root["head"]["journal_len"]], [&Value::Null; 2]);
    look(place);

    clock.advance(policy().lease);
    let repeats = mailbox.peek(9).unwrap().into_iter().filter(|entry| entry.repeat);
    assert!(repeats.map(|entry| entry.seq).eq([Seq(6)]), "its taker may have shown it to a model");
    act(place);
}

fn a_receipt_of_format_1_settles_its_batch(place: &Place) {
    load(place, "v1");
    let epoch = records::all(place, "coder")[&b"n"[..]]["head"]["epoch"].as_u64().unwrap();
    let (mailbox, _) = open(place, SECOND);
    let receipt = format!("dg1.{epoch:x}.2.1.0.6").parse().unwrap();
    assert_eq!(mailbox.settle(&receipt).unwrap().delivered, 1);
    assert_eq!(mailbox.fate(Seq(6)).unwrap(), Some(Fate::Delivered));
}

fn the_upgrade_is_one_warning(place: &Place) {
    load(place, "v1");
    let path = place.directory.path().join("log");
    let log = tracing_subscriber::fmt().with_writer(fs::File::create(&path).unwrap());
    // With only one subscriber, `tracing` asks whichever thread gets there first for the interest.
    let _second = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::new());
    tracing::subscriber::with_default(log.with_max_level(tracing::Level::WARN).finish(), || {
        // No other test has this URL, even if one had the same port.
        let url = place.url.replace("60s", "61s");
        for name in ["coder", "coder", CLOSED] {
            assert!(builder(&url).open(name).unwrap().take().is_ok());
        }
    });
    let log = fs::read_to_string(path).unwrap();
    assert!(log.lines().count() == 1 && log.contains("upgrade every other install"), "{log}");
}

fn format_2_opens_whole(place: &Place) {
    load(place, "v2");
    assert_eq!(names(place), [CLOSED, "coder", TALK, TROUBLED, WOKEN]);
    let every_kind = "KLRSWabcdefhiklmnpqrstuwxyz";
    assert_eq!(
        (records::format(place), &*kinds(place, &["coder", TALK, TROUBLED])),
        (2, every_kind)
    );
    look(place);
    check_history(place);
    act(place);
    check_life_cycle(place);
}

fn what_this_release_writes_reads_the_same(place: &Place) {
    write(place);
    look(place);
    check_history(place);
    act(place);
    check_life_cycle(place);
}

#[test]
#[ignore = "rewrites a fixture of format 2; once a format is released, its fixtures must not change"]
fn regenerate_sqlite() {
    let file = Place::sqlite();
    write(&file);
    let connection = rusqlite::Connection::open(file.path()).unwrap();
    connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    fs::copy(file.path(), path("v2.db")).unwrap();
}

#[cfg(feature = "postgres-tests")]
#[test]
#[ignore = "rewrites a fixture of format 2; once a format is released, its fixtures must not change"]
fn regenerate_postgres() {
    let place = Place::postgres();
    write(&place);
    // The functions are stored too, and a later release must be able to call them as they are.
    let schema = include_str!("../../src/postgres/schema.sql").lines();
    let schema: Vec<_> = schema.filter(|line| !line.trim().starts_with("--")).collect();
    let schema = schema.join("\n").replace("{schema}", "drift_guard");
    let mut script = format!("CREATE SCHEMA drift_guard;{schema}\nDELETE FROM drift_guard.feed;\n");
    for table in
        ["mailboxes", "records", "labels", "feed", "tokens"].map(|it| format!("drift_guard.{it}"))
    {
        let select = format!("SELECT quote_literal(it) FROM {table} AS it ORDER BY it");
        for row in place.postgres.as_ref().unwrap().run(&select) {
            script += &format!("INSERT INTO {table} SELECT ({row}::{table}).*;\n");
        }
    }
    fs::write(path("v2.sql"), script).unwrap();
}

#[cfg(feature = "redis-tests")]
#[test]
#[ignore = "rewrites a fixture of format 2; once a format is released, its fixtures must not change"]
fn regenerate_redis() {
    let redis = Place::redis();
    write(&redis);
    let (server, mut commands) = (redis.server.as_ref().unwrap(), ::redis::pipe());
    for key in server.run::<BTreeSet<String>>("KEYS *") {
        if key.ends_with("records") || key.ends_with("tokens") {
            let fields: Vec<Vec<u8>> = server.run(&format!("HGETALL {key}"));
            commands.cmd("HSET").arg(key).arg(fields);
        } else if key.ends_with("feed") {
            for item in server.run::<Vec<::redis::Value>>(&format!("XRANGE {key} - +")) {
                let (id, fields): (String, Vec<Vec<u8>>) = ::redis::from_redis_value(item).unwrap();
                commands.cmd("XADD").arg(&key).arg(id).arg(fields);
            }
        } else {
            let members: Vec<Vec<u8>> = server.run(&format!("ZRANGE {key} 0 -1"));
            commands.cmd("ZADD").arg(key).arg(members.iter().map(|it| (0, it)).collect::<Vec<_>>());
        }
    }
    fs::write(path("v2.resp"), commands.get_packed_pipeline()).unwrap();
}
