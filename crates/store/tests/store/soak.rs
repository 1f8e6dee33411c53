//! Senders and takers in their own processes, killed at random while they work.
//!
//! Each writes down what it has done with one `write`, which `kill -9` cannot undo.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use drift_guard_core::{Mailbox, Message, Result};

use crate::child::Process;
use crate::place::{Place, mailbox, roomy};

const SENDERS: usize = 8;
const TAKERS: usize = 2;
/// The bytes of one line in a taker's log.
const LINE: usize = 32;

fn log(directory: &str, name: &str) -> File {
    File::options().create(true).append(true).open(Path::new(directory).join(name)).unwrap()
}

/// Tries until it works, writing down each failure.
fn persist<T>(directory: &str, mut call: impl FnMut() -> Result<T>) -> T {
    loop {
        match call() {
            Ok(value) => return value,
            Err(error) => {
                log(directory, "errors").write_all(format!("{error}\n").as_bytes()).unwrap()
            }
        }
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Its log has a byte for each accepted message, so a successor knows where to go on.
pub fn send(url: &str, directory: &str, name: &str, count: &str) {
    let (mailbox, mut accepted) = (mailbox(url), log(directory, name));
    for n in accepted.metadata().unwrap().len()..count.parse().unwrap() {
        let message = Message::new(name, format!("{n:0100}")).with_id(format!("{name}/{n}"));
        persist(directory, || mailbox.send(message.clone()));
        accepted.write_all(b".").unwrap();
    }
}

/// Its log is the transcript: a line for each message, written before the commit.
pub fn take(url: &str, directory: &str, name: &str) {
    let (mailbox, mut transcript) = (mailbox(url), log(directory, name));
    loop {
        let Some(batch) = persist(directory, || mailbox.take()) else {
            std::thread::sleep(Duration::from_millis(5));
            continue;
        };
        let mut lines = String::new();
        for entry in batch.entries() {
            let n: usize = entry.message.text().parse().unwrap();
            lines += &format!("{:9} {n:10} {:10}\n", entry.message.sender(), entry.seq);
        }
        transcript.write_all(lines.as_bytes()).unwrap();
        // A commit that fails is finished by the next call.
        let mut batch = Some(batch);
        persist(directory, || batch.take().map_or(Ok(()), |batch| batch.commit().map(drop)));
    }
}

struct Soak {
    place: Place,
    observer: Mailbox,
    messages: usize,
}

fn worker_name(worker: usize) -> String {
    format!("{}-{worker}", if worker < SENDERS { "sender" } else { "taker" })
}

impl Soak {
    fn start(&self, worker: usize) -> Process {
        let (url, name) = (&self.place.url, worker_name(worker));
        let directory = self.place.directory.path().to_str().unwrap();
        if worker < SENDERS {
            Process::start(&["send", url, directory, &name, &(self.messages / SENDERS).to_string()])
        } else {
            Process::start(&["take", url, directory, &name])
        }
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.place.directory.path().join(name)).unwrap_or_default()
    }

    fn logged_bytes(&self, workers: std::ops::Range<usize>) -> usize {
        let file = |worker| fs::metadata(self.place.directory.path().join(worker_name(worker)));
        workers.map(|worker| file(worker).map_or(0, |file| file.len() as usize)).sum()
    }

    /// Spreads the kills over the work, and returns how many fell while mail was still being sent.
    fn run(&mut self, kills: usize) -> usize {
        let mut workers: Vec<_> = (0..SENDERS + TAKERS).map(|worker| self.start(worker)).collect();
        let (mut random, mut killed, mut among_senders) = (fastrand::Rng::with_seed(9), 0, 0);
        let mut last_progress = (0, Instant::now());
        loop {
            let accepted = self.logged_bytes(0..SENDERS);
            let work = accepted + self.logged_bytes(SENDERS..SENDERS + TAKERS) / LINE;
            if work > last_progress.0 {
                last_progress = (work, Instant::now());
            }
            assert!(last_progress.1.elapsed().as_secs() < 120, "stuck: {}", self.read("errors"));
            if killed < kills && accepted * (kills + 1) >= (killed + 1) * self.messages {
                let victim = random.usize(..workers.len());
                match workers[victim].0.try_wait().unwrap() {
                    Some(status) => assert!(status.success(), "{} failed", worker_name(victim)),
                    None => {
                        workers[victim].0.kill().unwrap();
                        workers[victim].0.wait().unwrap();
                        workers[victim] = self.start(victim);
                        killed += 1;
                        among_senders += usize::from(accepted < self.messages);
                        if killed == kills / 2 {
                            self.place.restart();
                        }
                    }
                }
            } else if accepted == self.messages && self.observer.status().unwrap().bytes == 0 {
                return among_senders;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

/// Returns the errors that the workers met.
fn soak(place: Place, messages: usize, kills: usize) -> String {
    let observer =
        place.mailbox_with(roomy().with_history(messages).with_lease(Duration::from_millis(500)));
    assert!(observer.take().unwrap().is_none());
    let (mut soak, began) = (Soak { place, observer, messages }, Instant::now());
    let among_senders = soak.run(kills);

    let transcripts: String =
        (SENDERS..SENDERS + TAKERS).map(|it| soak.read(&worker_name(it))).collect();
    let mut delivered = BTreeMap::<(&str, usize), BTreeSet<u64>>::new();
    for line in transcripts.lines() {
        let [sender, n, seq] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        delivered.entry((sender, n.parse().unwrap())).or_default().insert(seq.parse().unwrap());
    }
    let (counters, errors) = (soak.observer.status().unwrap().counters, soak.read("errors"));
    let (lost, locked) = (messages - delivered.len(), errors.matches("locked").count());
    println!(
        "{messages} accepted, {kills} kills ({among_senders} while sending), {lost} lost, {} repeated, \
         {} resends caught by id, {} failed calls, {locked} \"database is locked\", {:.0?}",
        transcripts.lines().count() - delivered.len(),
        counters.duplicates,
        errors.lines().count(),
        began.elapsed(),
    );
    assert_eq!((lost, locked), (0, 0));
    assert_eq!([counters.queued, counters.delivered], [messages as u64; 2]);
    assert!(delivered.values().all(|seqs| seqs.len() == 1), "a message was queued twice");
    assert!(delivered.iter().map(|((sender, _), seqs)| (sender, seqs)).is_sorted(), "out of order");
    errors
}

#[test]
fn short_on_sqlite() {
    assert_eq!(soak(Place::sqlite(), 2000, 20), "");
}

#[test]
#[ignore = "takes minutes"]
fn full_on_sqlite() {
    let mut place = Place::sqlite();
    // With the default timeout.
    place.url = place.path().display().to_string();
    assert_eq!(soak(place, 100_000, 200), "");
}

#[cfg(feature = "redis-tests")]
fn durable_redis() -> Place {
    // Like `always`, and unlike `everysec`, this writes before it answers. Only power loss differs.
    Place::on(drift_guard_testkit::RedisServer::start(&["appendonly yes", "appendfsync no"]))
}

#[cfg(feature = "redis-tests")]
#[test]
fn short_on_redis() {
    soak(durable_redis(), 1000, 20);
}

#[cfg(feature = "redis-tests")]
#[test]
#[ignore = "takes minutes"]
fn full_on_redis() {
    soak(durable_redis(), 100_000, 200);
}

#[cfg(feature = "postgres-tests")]
#[test]
fn short_on_postgres() {
    soak(Place::postgres(), 1000, 20);
}

#[cfg(feature = "postgres-tests")]
#[test]
#[ignore = "takes minutes"]
fn full_on_postgres() {
    soak(Place::postgres(), 100_000, 200);
}
