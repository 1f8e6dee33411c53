//! Backing up and restoring the file, and copying over it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use drift_guard_core::{Registry, Seq};
use drift_guard_store::{BackupError, backup, restore};
use rusqlite::Connection;

use crate::fixture;
use crate::place::{Place, assert_fails, eventually, mailbox, note, pending_texts, roomy};

fn saved(place: &Place) -> PathBuf {
    let file = place.directory.path().join("old 100%?.db");
    backup(&place.url, &file, true).unwrap();
    file
}

fn with_backup(text: &str) -> (Place, PathBuf) {
    let place = Place::sqlite();
    place.mailbox().send(note(text)).unwrap();
    let file = saved(&place);
    (place, file)
}

/// By another process: closing a descriptor here would drop this one's locks.
fn copy(from: &Path, to: &Path) {
    assert!(Command::new("cp").args([from, to]).status().unwrap().success());
}

#[test]
fn a_backup_is_one_private_file_with_what_is_still_in_the_log() {
    let place = Place::sqlite();
    let open = place.mailbox();
    open.send(note("in the log")).unwrap();
    let elsewhere = Place::sqlite();
    let contents = backup(&place.url, elsewhere.path(), false).unwrap();
    assert_eq!((contents.mailboxes, contents.messages), (1, 1));
    assert_eq!(fs::metadata(elsewhere.path()).unwrap().mode() & 0o777, 0o600);

    let (bytes, fresh) = (fs::read(elsewhere.path()).unwrap(), Place::sqlite());
    assert_eq!(restore(&fresh.url, elsewhere.path(), false).unwrap(), contents);
    assert_eq!(pending_texts(&fresh.mailbox()), ["in the log"]);
    assert_eq!(fs::read(elsewhere.path()).unwrap(), bytes);
    assert_eq!(fs::read_dir(elsewhere.directory.path()).unwrap().count(), 1);
}

#[test]
fn both_are_safe_while_others_send_and_take() {
    let place = Place::sqlite();
    let (coder, done) = (place.mailbox_with(roomy()), AtomicBool::new(false));
    let queued = || coder.status().unwrap().counters.queued;
    std::thread::scope(|scope| {
        let others = scope.spawn(|| {
            while !done.load(SeqCst) {
                (0..3).for_each(|n| _ = coder.send(note(n)).unwrap());
                coder.take().unwrap().map(|batch| batch.commit().unwrap());
            }
        });
        let rounds = scope.spawn(|| {
            for _ in 0..4 {
                let before = queued();
                eventually(|| (queued() > before + 5).then_some(()));
                let (file, apart) = (saved(&place), Place::sqlite());
                let contents = restore(&apart.url, &file, false).unwrap();
                let counters = apart.mailbox().status().unwrap().counters;
                assert!(counters.queued > before + 5 && contents.damaged.is_empty());
                let pending = pending_texts(&apart.mailbox()).len() as u64;
                assert_eq!(counters.queued, counters.delivered + pending);
                restore(&place.url, &file, true).unwrap();
            }
        });
        let rounds = rounds.join();
        done.store(true, SeqCst);
        others.join().and(rounds).unwrap();
    });
    assert!(backup(&place.url, saved(&place), true).unwrap().damaged.is_empty());
}

#[test]
fn nothing_from_before_a_restore_reaches_a_message_that_reuses_its_number() {
    let place = Place::sqlite();
    let (coder, registry) = (place.mailbox(), Registry::with_builder(place.builder(), 9).unwrap());
    coder.send(note("first")).unwrap();
    coder.drain().unwrap();
    let file = saved(&place);
    coder.send(note("lost")).unwrap();
    let batch = coder.take().unwrap().unwrap();
    let receipt = batch.receipt();
    let own = coder.events(None).unwrap().position();
    let all = registry.events(None).unwrap().position();

    restore(&place.url, file, true).unwrap();
    assert_eq!(coder.send(note("new")).unwrap().seq(), Seq(2));
    let new = coder.take().unwrap().unwrap();
    assert_eq!(coder.settle(&receipt).unwrap().delivered, 0);
    assert_eq!(batch.commit().unwrap().delivered, 0);
    assert_eq!(new.commit().unwrap().delivered, 1);
    for events in [coder.events(Some(own)), registry.events(Some(all))] {
        assert!(events.unwrap().next(Some(Duration::ZERO)).unwrap().unwrap().after_gap);
    }
}

#[test]
fn mail_that_was_on_loan_is_pending_and_needs_a_worker() {
    let place = Place::sqlite();
    let coder = place.mailbox();
    coder.send(note("in flight")).unwrap();
    let _receipt = coder.take().unwrap().unwrap().detach();
    restore(&place.url, saved(&place), true).unwrap();
    let claim = Registry::with_builder(place.builder(), 9)
        .unwrap()
        .next_claim(Some(Duration::ZERO))
        .unwrap()
        .unwrap();
    let [entry] = &claim.mailbox().peek(9).unwrap()[..] else { panic!("one is pending") };
    assert!(entry.repeat);
}

#[test]
fn each_format_is_restored() {
    for name in ["v1.db", "v2.db"] {
        let (place, _) = with_backup("discarded");
        let open = place.mailbox();
        open.pending().unwrap();
        assert!(restore(&place.url, fixture::path(name), true).unwrap().damaged.is_empty());
        assert!(pending_texts(&open).contains(&"main is red".into()));
        let store = drift_guard_store::open(&place.url).unwrap();
        assert!(store.labelled("due/", None, 9).unwrap().0.iter().any(|it| it.mailbox == "coder"));
    }
}

#[test]
fn a_bad_backup_leaves_the_store_alone() {
    let (place, file) = with_backup("kept");
    let whole = fs::read(&file).unwrap();
    let changed = |sql| {
        fs::write(&file, &whole).unwrap();
        Connection::open(&file).unwrap().execute_batch(sql).unwrap();
        fs::read(&file).unwrap()
    };
    for (bytes, words) in [
        (Vec::new(), "it is empty"),
        (b"shopping list\n".repeat(50), "is not a backup"),
        (whole[..whole.len() / 2].to_vec(), "corrupt"),
        ([&whole[..4096], &[7; 4096], &whole[8192..]].concat(), "corrupt"),
        (changed("PRAGMA user_version = 3"), "format version 3"),
        (changed("PRAGMA application_id = 1"), "another program's"),
    ] {
        fs::write(&file, bytes).unwrap();
        let error = restore(&place.url, &file, true).unwrap_err();
        assert!(matches!(&error, BackupError::Invalid(text) if text.contains(words)), "{error}");
        assert_eq!(pending_texts(&place.mailbox()), ["kept"]);
    }
}

#[test]
fn a_damaged_mailbox_is_named_and_stops_no_other() {
    let (place, file) = with_backup("kept");
    place.builder().open("hurt").unwrap().send(note("lost")).unwrap();
    let damage = "UPDATE records SET value = x'00' WHERE mailbox = 'hurt' AND key != x'6e'";
    Connection::open(place.path()).unwrap().execute_batch(damage).unwrap();
    assert_eq!(backup(&place.url, &file, true).unwrap().damaged, ["hurt"]);
    assert_eq!(restore(&place.url, &file, true).unwrap().damaged, ["hurt"]);
    assert_eq!(pending_texts(&place.mailbox()), ["kept"]);
}

#[test]
fn a_corrupt_store_is_restored_when_forced() {
    let damages: [fn(&mut Vec<u8>); 4] = [
        |bytes| bytes[..100].fill(7),
        |bytes| bytes[100..4096].fill(7),
        |bytes| bytes[4096..].fill(7),
        |bytes| bytes.truncate(5000),
    ];
    for damage in damages {
        let (place, file) = with_backup("kept");
        let mut bytes = fs::read(place.path()).unwrap();
        damage(&mut bytes);
        fs::write(place.path(), &bytes).unwrap();
        assert_fails(place.mailbox().send(note("refused")), "corrupt");
        assert!(matches!(backup(&place.url, &file, true), Err(BackupError::Failed(_))));
        assert!(matches!(restore(&place.url, &file, false), Err(BackupError::WouldDiscard(_))));
        assert_eq!(fs::read(place.path()).unwrap(), bytes);

        restore(&place.url, &file, true).unwrap();
        let coder = place.mailbox();
        coder.send(note("new")).unwrap();
        assert_eq!(pending_texts(&coder), ["kept", "new"]);
        assert!(place.path().with_extension("db-wal").exists());
    }
}

#[test]
fn another_programs_database_is_never_replaced() {
    let ((_place, file), foreign) = (with_backup("kept"), Place::sqlite());
    Connection::open(foreign.path()).unwrap().execute_batch("CREATE TABLE songs (title)").unwrap();
    let error = restore(&foreign.url, file, true).unwrap_err();
    assert!(error.to_string().contains("another program's"), "{error}");
}

#[test]
fn a_copy_over_an_open_store_fails_every_send_until_a_restore() {
    for (is_plain_copy, closes_first) in [(false, false), (true, false), (false, true)] {
        let (place, file) = with_backup("kept");
        if is_plain_copy {
            copy(&place.path(), &file);
        }
        (0..2).for_each(|n| _ = place.mailbox().send(note(n)).unwrap());
        let mut open = place.mailbox();
        open.send(note("in the log")).unwrap();

        copy(&file, &place.path());
        if closes_first {
            drop(open);
            open = place.mailbox();
        }
        let newcomer = mailbox(place.path().to_str().unwrap());
        for handle in [&open, &newcomer, &open] {
            assert_fails(handle.send(note("refused")), "copied over it");
        }
        restore(&place.url, &file, true).unwrap();
        open.send(note("new")).unwrap();
        assert_eq!(pending_texts(&newcomer), ["kept", "new"]);
    }
}

#[test]
fn a_checkpoint_or_a_vacuum_by_another_program_is_no_copy() {
    let (place, _) = with_backup("first");
    let open = place.mailbox();
    for sql in ["PRAGMA wal_checkpoint", "VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)"] {
        open.send(note(sql)).unwrap();
        Connection::open(place.path()).unwrap().execute_batch(sql).unwrap();
        mailbox(place.path().to_str().unwrap()).send(note("newcomer")).unwrap();
    }
    assert_eq!(open.pending().unwrap(), 7);
}
