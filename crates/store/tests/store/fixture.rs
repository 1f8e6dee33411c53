//! Stores written in format version 1, which every later release must read.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use drift_guard_core::store::Placement;
use drift_guard_core::{
    Dedup, Eviction, Fate, Kind, Mailbox, ManualClock, Message, Policy, Presence, Result, Seq,
    TakeOptions,
};

use crate::place::Place;

const SECOND: Duration = Duration::from_secs(1);
const CLOSED: &str = "closed{편지}";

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

fn open(place: &Place, elapsed: Duration) -> (Mailbox, Arc<ManualClock>) {
    let clock = Arc::new(ManualClock::default());
    clock.advance(elapsed);
    (place.builder().clock(clock.clone()).open("coder").unwrap(), clock)
}

fn write(place: &Place) {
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
    place.builder().open(CLOSED).unwrap().close().unwrap();
}

/// Touches every record, and returns the mail.
pub fn read_everything(place: &Place) -> Result<Vec<Message>> {
    let (mailbox, _) = open(place, 100 * SECOND);
    drift_guard_store::open(&place.url).unwrap().names()?;
    mailbox.placements("chat")?;
    (1..=11).try_for_each(|seq| mailbox.fate(Seq(seq)).map(drop))?;
    Ok(mailbox.take()?.iter().flat_map(|it| it.entries()).map(|it| it.message.clone()).collect())
}

fn check(place: &Place) {
    let store = drift_guard_store::open(&place.url).unwrap();
    assert_eq!(store.names().unwrap(), [CLOSED, "coder"]);
    assert!(place.builder().open(CLOSED).unwrap().status().unwrap().closed);

    let (mailbox, clock) = open(place, SECOND);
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

    // The digest, the lease, the lanes and the time to live all still act.
    assert_eq!(mailbox.send(messages()[10].clone()).unwrap().seq(), Seq(11));
    clock.advance(policy().lease);
    let batch = mailbox.take().unwrap().unwrap();
    let expected = [5, 6, 8, 9, 10].map(|index| messages()[index].clone());
    assert!(batch.entries().map(|entry| &entry.message).eq(&expected));
    drop(batch);
    clock.advance(3600 * SECOND);
    assert_eq!(mailbox.fate(Seq(10)).unwrap(), Some(Expired));
    assert_eq!(mailbox.take().unwrap().unwrap().commit().unwrap().delivered, 4);
}

#[test]
fn the_sqlite_file_opens_whole() {
    let place = Place::sqlite();
    fs::copy(path("v1.db"), place.path()).unwrap();
    let connection = rusqlite::Connection::open(place.path()).unwrap();
    let mut keys = connection.prepare("SELECT key FROM records").unwrap();
    let kinds = keys.query_map([], |row| Ok(char::from(row.get::<_, Vec<u8>>(0)?[0]))).unwrap();
    let kinds: BTreeSet<char> = kinds.map(Result::unwrap).collect();
    assert_eq!(String::from_iter(kinds), "bdfhijklmnrswx", "it holds every kind of record");
    check(&place);
}

#[cfg(feature = "redis-tests")]
#[test]
fn the_redis_dump_opens_whole() {
    use redis::ConnectionLike;
    let place = Place::redis();
    let mut connection = place.server.as_ref().unwrap().connect();
    let commands = fs::read(path("v1.resp")).unwrap();
    // A hash and an index for one mailbox, and only a hash for the empty one.
    connection.req_packed_commands(&commands, 0, 3).unwrap();
    check(&place);
}

#[cfg(feature = "redis-tests")]
#[test]
#[ignore = "rewrites the fixtures; once a format is released, its fixtures must not change"]
fn regenerate() {
    let (file, redis) = (Place::sqlite(), Place::redis());
    write(&file);
    fs::copy(file.path(), path("v1.db")).unwrap();

    write(&redis);
    let (server, mut commands) = (redis.server.as_ref().unwrap(), redis::pipe());
    for key in server.run::<BTreeSet<String>>("KEYS *") {
        if key.ends_with("records") {
            let fields: Vec<Vec<u8>> = server.run(&format!("HGETALL {key}"));
            commands.cmd("HSET").arg(key).arg(fields);
        } else {
            let members: Vec<Vec<u8>> = server.run(&format!("ZRANGE {key} 0 -1"));
            commands.cmd("ZADD").arg(key).arg(members.iter().map(|it| (0, it)).collect::<Vec<_>>());
        }
    }
    fs::write(path("v1.resp"), commands.get_packed_pipeline()).unwrap();
}

#[test]
fn what_this_release_writes_reads_the_same() {
    let place = Place::sqlite();
    write(&place);
    check(&place);
}
