//! Restarts, hangs, lost replies, stalled clients and damage.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use drift_guard_core::StoreErrorKind::{Busy, Damaged, Down, MaybeSaved};
use drift_guard_core::store::{Conclusion, Intent};
use drift_guard_core::{Mailbox, Registry, Sent, Seq, Waited};
use drift_guard_testkit::PostgresServer;

use super::{PATIENCE, assert_kind};
use crate::every_store::assert_the_runtime_goes_on;
use crate::place::{self, builder, eventually, mailbox, note, pending_texts};
use crate::relay::{Fault, Relay};

const SAVE: &str = "apply_2";

#[test]
fn a_restart_is_unseen_by_a_sender_and_by_a_wait() {
    let mut server = PostgresServer::start(&[]);
    let url = server.url();
    let (sender, waiter) = (mailbox(&url), mailbox(&url));
    let other = builder(&url).open("other").unwrap();
    other.send(note("kept")).unwrap();
    let waiting = std::thread::spawn(move || waiter.wait(Some(PATIENCE)).unwrap());
    eventually(|| sender.status().unwrap().last_read);

    server.kill();
    assert_kind(mailbox(&url).send(note("no")), Down, "cannot connect");
    server.restart();
    other.send(note("more")).unwrap();
    sender.send(note("wake up")).unwrap();
    assert_eq!(waiting.join().unwrap(), Waited::Mail);
    assert_eq!(pending_texts(&other), ["kept", "more"]);
}

#[test]
fn a_hung_server_times_out() {
    let server = PostgresServer::start(&[]);
    let url = server.url().replace("60s", "1s");
    let reader = mailbox(&url);
    eventually(|| reader.pending().ok());
    let frozen = server.freeze();
    assert_kind(reader.pending(), Down, "did not answer within 1s");
    assert_kind(mailbox(&url).send(note("no")), Down, "did not answer within 1s");
    assert_the_runtime_goes_on(mailbox(&server.url()), || drop(frozen));
    assert_eq!(eventually(|| reader.pending().ok()), 1);
}

#[test]
fn a_send_is_applied_once_wherever_its_connection_breaks() {
    let server = PostgresServer::start(&[]);
    let relay = Relay::to(server.port);
    let (sender, mut expected) = (mailbox(&relay.url(&server.url())), vec!["first"]);
    sender.send(note("first")).unwrap();
    for (loses_reply, rival_sends) in [(true, 0), (false, 0), (true, 3), (false, 3)] {
        let rival = mailbox(&server.url());
        let meanwhile = move || (0..rival_sends).for_each(|_| drop(rival.send(note("rival"))));
        relay.spoil(SAVE, Fault { loses_reply, meanwhile: Box::new(meanwhile) });
        sender.pending().unwrap();
        sender.send(note("once")).unwrap();
        let at = expected.len() + if loses_reply { 0 } else { rival_sends };
        expected.extend(vec!["rival"; rival_sends]);
        expected.insert(at, "once");
        assert_eq!(pending_texts(&sender), expected);
    }
}

#[test]
fn a_lost_reply_that_cannot_be_checked_is_maybe_saved() {
    let server = PostgresServer::start(&[]);
    let (relay, url) = (Relay::to(server.port), server.url());
    let server = Arc::new(Mutex::new(server));
    let (sender, rival) = (mailbox(&relay.url(&url)), mailbox(&url));
    sender.send(note("first")).unwrap();
    let send_and_lose_reply = |id: &str, meanwhile| {
        relay.spoil(SAVE, Fault { loses_reply: true, meanwhile });
        sender.pending().unwrap();
        assert_kind(sender.send(note(id).with_id(id)), MaybeSaved, "may or may not");
    };

    // More transactions than a mailbox remembers.
    send_and_lose_reply("a", Box::new(move || (0..40).for_each(|n| drop(rival.send(note(n))))));
    assert_eq!(sender.send(note("a").with_id("a")).unwrap(), Sent::Duplicate(Seq(2)));

    let doomed = server.clone();
    send_and_lose_reply("b", Box::new(move || doomed.lock().unwrap().kill()));
    server.lock().unwrap().restart();
    assert_eq!(sender.send(note("b").with_id("b")).unwrap(), Sent::Duplicate(Seq(43)));
}

#[test]
fn a_stalled_client_loses_its_lock_and_then_tries_again() {
    let server = PostgresServer::start(&[]);
    let (rival, mut runs) = (mailbox(&server.url()), 0);
    rival.send(note("first")).unwrap();
    let stalling = &mut |head: Option<_>, _: &mut dyn drift_guard_core::store::Ledger| {
        runs += 1;
        let locks = server.run("SELECT 1 FROM pg_locks WHERE locktype = 'advisory'");
        assert!(runs > 1 || locks.is_empty(), "the first run holds no lock");
        // The first of these makes it take the lock, and the second has to wait for that.
        if runs <= 2 {
            rival.send(note(runs)).unwrap();
        }
        Ok(Conclusion::Save(head.unwrap()))
    };
    place::store(&server.url()).transact("coder", Intent::Write, stalling).unwrap();
    assert!(runs >= 3 && server.log().contains("idle-in-transaction timeout"));
    assert_eq!(pending_texts(&rival), ["first", "1", "2"]);
}

#[test]
fn a_lock_that_is_never_released_is_busy() {
    let server = PostgresServer::start(&[]);
    let sender = mailbox(&server.url().replace("60s", "3s"));
    mailbox(&server.url()).send(note("first")).unwrap();
    let administrator = server.connect();
    administrator.run("BEGIN; LOCK drift_guard.mailboxes IN SHARE MODE");
    assert_kind(sender.send(note("no")), Busy, "nothing was changed");
    administrator.run("COMMIT");
    assert_eq!(pending_texts(&mailbox(&server.url())), ["first"]);
}

#[test]
fn a_damaged_mailbox_fails_alone_and_can_be_removed() {
    let server = PostgresServer::start(&[]);
    let boxes = Registry::with_builder(builder(&server.url()), 9).unwrap();
    boxes.get("sound").unwrap().send(note("fine")).unwrap();
    let first_message =
        "(SELECT key FROM records WHERE mailbox = 'coder' AND key > 'm' ORDER BY 1 LIMIT 1)";
    for (damage, readable) in [
        (
            &*format!(
                "UPDATE records SET value = value || 'x' WHERE mailbox = 'coder' AND key = {first_message}"
            ),
            1,
        ),
        ("UPDATE mailboxes SET root = set_byte(root, 9, 0) WHERE name = 'coder'", 2),
        ("UPDATE mailboxes SET versions = '' WHERE name = 'coder'", 2),
        ("DELETE FROM mailboxes WHERE name = 'coder'", 2),
    ] {
        ["a", "b"].iter().for_each(|it| assert!(mailbox(&server.url()).send(note(it)).is_ok()));
        server.run(&format!("SET search_path = drift_guard; {damage}"));
        let broken: Mailbox = mailbox(&server.url());
        assert_kind(broken.peek(9), Damaged, "damaged");
        assert_eq!(pending_texts(&boxes.get("sound").unwrap()), ["fine"]);

        let salvage = broken.salvage().unwrap();
        assert_eq!((salvage.entries.len(), salvage.unreadable), (readable, 2 - readable));
        assert!(broken.erase_damaged(&salvage).unwrap());
        let left = "SELECT 1 FROM drift_guard.records WHERE mailbox = 'coder'
                    UNION SELECT 1 FROM drift_guard.labels WHERE mailbox = 'coder'";
        assert!(server.run(left).is_empty() && boxes.names().unwrap() == ["sound"], "{damage}");
    }
}

#[test]
fn a_server_that_has_become_a_standby_is_down() {
    let server = PostgresServer::start(&[]);
    let sender = mailbox(&server.url());
    sender.send(note("first")).unwrap();
    server.run("ALTER DATABASE postgres SET default_transaction_read_only = on");
    let stranded = mailbox(&server.url());
    assert_kind(stranded.send(note("no")), Down, "connect to the primary");
    server.run("BEGIN READ WRITE; ALTER DATABASE postgres RESET ALL; COMMIT");
    stranded.send(note("second")).unwrap();
    assert_eq!(sender.wait(Some(Duration::ZERO)).unwrap(), Waited::Mail);
}
