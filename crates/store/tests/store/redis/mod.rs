//! The server: its round trips, its failures, and who may connect.

mod access;
mod cluster;
mod feed;
mod inbox;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use drift_guard_core::store::{Conclusion, Intent};
use drift_guard_core::{Message, Overflow, Sent, Seq};
use drift_guard_testkit::RedisServer;

use crate::every_store::assert_the_runtime_goes_on;
use crate::place::{Place, assert_fails, eventually, mailbox, note, pending_texts, roomy};
use crate::relay::{Fault, Relay};

const RECORDS: &str = "drift-guard:{coder}:records";
const INDEX: &str = "drift-guard:{coder}:index";
const SAVE: &str = "\r\nsave\r\n";

fn server(place: &Place) -> &RedisServer {
    place.server.as_ref().unwrap()
}

fn round_trips(place: &Place, work: impl FnOnce()) -> usize {
    server(place).run::<()>("CONFIG RESETSTAT");
    work();
    let stats: String = server(place).run("INFO commandstats");
    let calls = stats.split_once("cmdstat_evalsha:calls=").unwrap().1;
    calls.split(',').next().unwrap().parse().unwrap()
}

#[test]
fn a_send_is_one_round_trip_and_a_batch_is_a_few() {
    for (overflow, senders) in
        [(Overflow::Fair, 3), (Overflow::Fair, 1000), (Overflow::Reject, 1000)]
    {
        let place = Place::redis();
        let policy = roomy().with_overflow(overflow).with_history(100).with_boundary_bytes(4096);
        let mailbox = place.mailbox_with(policy);
        let sends = round_trips(&place, || {
            for n in 0..1000 {
                let message = Message::new(format!("s{}", n * 7 % senders), "hello");
                mailbox.send(message.with_id(n.to_string())).unwrap();
            }
        });
        assert!(sends < 1100, "{sends} round trips for 1000 sends");
        for _ in 0..2 {
            let trips = round_trips(&place, || {
                assert!(place.mailbox().take().unwrap().unwrap().commit().unwrap().delivered > 190);
            });
            assert!(trips < 30, "{trips} round trips under {overflow} with {senders} senders");
        }
    }
}

#[test]
fn a_server_that_is_down_fails_calls_and_then_recovers() {
    let mut place = Place::on(RedisServer::start(&["appendonly yes", "appendfsync always"]));
    let mailbox = place.mailbox();
    mailbox.send(note("first")).unwrap();
    let batch = mailbox.take().unwrap().unwrap();
    place.server.as_mut().unwrap().kill();

    assert_fails(batch.commit(), "cannot connect to 127.0.0.1");
    assert_fails(mailbox.send(note("unheard")), "cannot connect");
    assert_fails(mailbox.take(), "cannot connect");
    let mut result = String::from("3 rows");
    drift_guard_adapters::custom_loop::append_to(&mailbox, &mut result).unwrap();
    assert_eq!(result, "3 rows");

    place.server.as_mut().unwrap().restart();
    mailbox.send(note("second")).unwrap();
    assert_eq!(pending_texts(&mailbox), ["second"]);
    assert_eq!(mailbox.status().unwrap().counters.delivered, 1);
}

#[test]
fn a_hung_server_times_out_and_does_not_hold_up_a_runtime() {
    let place = Place::redis();
    place.mailbox().send(note("first")).unwrap();
    server(&place).run::<()>("CLIENT PAUSE 600000 WRITE");
    let hasty = mailbox(&place.url.replace("60s", "200ms"));
    assert_fails(hasty.send(note("unheard")), "did not answer within 200ms");
    assert_the_runtime_goes_on(place.mailbox(), || server(&place).run("CLIENT UNPAUSE"));
    assert_eq!(pending_texts(&place.mailbox()), ["first", "patient"]);
}

#[test]
fn a_closed_connection_or_a_forgotten_script_goes_unnoticed() {
    let place = Place::redis();
    let mailbox = place.mailbox();
    for command in ["PING", "CLIENT KILL TYPE normal", "SCRIPT FLUSH", "CLIENT KILL TYPE normal"] {
        server(&place).run::<()>(command);
        mailbox.send(note(command)).unwrap();
    }
    assert_eq!(mailbox.pending().unwrap(), 4);
}

#[test]
fn a_cached_view_is_not_trusted_after_a_flush_or_a_restart() {
    let mut place = Place::redis();
    let mailbox = place.mailbox();
    mailbox.send(note("gone").with_id("1")).unwrap();
    server(&place).run::<()>("FLUSHALL");
    assert_eq!(mailbox.send(note("saved").with_id("1")).unwrap(), Sent::Queued(Seq(1)));

    // The server comes back with older data, and another sender brings it to the same count.
    server(&place).run::<()>("SAVE");
    mailbox.send(note("gone").with_id("2")).unwrap();
    place.server.as_mut().unwrap().restart();
    place.mailbox().send(note("other")).unwrap();
    let sent = eventually(|| mailbox.send(note("again").with_id("2")).ok());
    assert_eq!(sent, Sent::Queued(Seq(3)));
    assert_eq!(pending_texts(&mailbox), ["saved", "other", "again"]);
}

#[test]
fn a_lost_request_or_reply_applies_a_send_once() {
    let place = Place::redis();
    let relay = Relay::to(server(&place).port);
    let mailbox = mailbox(&relay.url(&place.url));
    let mut expected = Vec::new();
    for (loses_reply, overtakers) in [(true, 0), (false, 0), (true, 3), (false, 3)] {
        let rival = place.mailbox();
        let meanwhile =
            move || (0..overtakers).for_each(|_| assert!(rival.send(note("rival")).is_ok()));
        relay.spoil(SAVE, Fault { loses_reply, meanwhile: Box::new(meanwhile) });
        let sent = mailbox.send(note("once")).unwrap();
        let at = expected.len() + if loses_reply { 0 } else { overtakers };
        expected.extend(vec!["rival"; overtakers]);
        expected.insert(at, "once");
        assert_eq!(sent, Sent::Queued(Seq(at as u64 + 1)));
        assert_eq!(pending_texts(&mailbox), expected);
    }
}

#[test]
fn a_send_whose_outcome_cannot_be_known_says_so_and_is_not_repeated() {
    let place = Place::redis();
    let relay = Relay::to(server(&place).port);
    let (mailbox, rival) = (mailbox(&relay.url(&place.url)), place.mailbox());
    mailbox.send(note("first")).unwrap();
    let meanwhile = move || (0..100).for_each(|_| assert!(rival.send(note("rival")).is_ok()));
    relay.spoil(SAVE, Fault { loses_reply: true, meanwhile: Box::new(meanwhile) });
    assert_fails(mailbox.send(note("once")), "may or may not have been saved");
    assert_eq!(pending_texts(&mailbox).iter().filter(|text| *text == "once").count(), 1);
}

#[test]
fn a_slow_transaction_is_not_starved_by_quick_ones() {
    let place = Place::redis();
    place.mailbox_with(roomy()).send(note("first")).unwrap();
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let mailbox = place.mailbox();
                while !done.load(Ordering::Relaxed) {
                    mailbox.send(note("quick")).unwrap();
                }
            });
        }
        let store = drift_guard_store::open(&place.url).unwrap();
        let result = store.transact("coder", Intent::Write, &mut |head, ledger| {
            // Longer than a first turn lasts.
            std::thread::sleep(Duration::from_millis(150));
            ledger.claim_id("slow", Seq(1))?;
            Ok(Conclusion::Save(head.unwrap()))
        });
        done.store(true, Ordering::Relaxed);
        result.unwrap();
    });
    assert_eq!(place.mailbox().seq_of("slow").unwrap(), Some(Seq(1)));
}

#[test]
fn a_newer_foreign_or_damaged_mailbox_is_refused_and_untouched() {
    let place = Place::on(RedisServer::start(&["enable-debug-command yes"]));
    for (damage, words) in [
        (format!("HSET {RECORDS} #format 3"), "format version 3, and this release reads versions"),
        (format!("HSET {RECORDS} n {{}}"), "fails its checksum"),
        (format!("HDEL {RECORDS} n"), "is missing"),
        (format!("HDEL {RECORDS} #versions"), "is missing"),
        (format!("DEL {INDEX}"), "do not match their count"),
        (format!("SET {RECORDS} theirs"), "another program's data"),
        (format!("SET {INDEX} theirs"), "another program's data"),
    ] {
        let server = server(&place);
        server.run::<()>("FLUSHALL");
        place.mailbox().send(note("kept")).unwrap();
        server.run::<()>(&damage);
        let dump = || server.run::<String>("DEBUG DIGEST");
        let before = dump();
        assert_fails(place.mailbox().take(), words);
        if !damage.starts_with("DEL") {
            assert_fails(place.mailbox().send(note("hello")), words);
        }
        assert_eq!(dump(), before, "{damage}");
    }
}

#[test]
fn a_server_out_of_memory_refuses_sends_and_still_delivers() {
    let place = Place::redis();
    let mailbox = place.mailbox();
    mailbox.send(note("kept")).unwrap();
    server(&place).run::<()>("CONFIG SET maxmemory 1");
    assert_fails(mailbox.send(note("hello")), "out of memory");
    assert_eq!(mailbox.take().unwrap().unwrap().commit().unwrap().delivered, 1);
}

#[test]
fn thousands_of_records_change_in_one_transaction() {
    let place = Place::redis();
    let mailbox = place.mailbox_with(roomy());
    for n in 0..2500 {
        mailbox.send(note(n)).unwrap();
    }
    assert!(place.mailbox().drain().unwrap().into_iter().eq((0..2500).map(note)));
    let count = |range| server(&place).run::<usize>(&format!("ZLEXCOUNT {INDEX} {range}"));
    assert_eq!([count("[f (g"), count("[m (n")], [2500, 0]);
    // The hash has three fields of its own.
    assert_eq!(server(&place).run::<usize>(&format!("HLEN {RECORDS}")), count("- +") + 3);
}
