//! The file: its permissions, its size, and all that can be wrong with it.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use drift_guard_core::{Error, Message, Policy, Sent, Seq};
use rusqlite::Connection;

use crate::child::{Process, cast, program};
use crate::every_store::assert_the_runtime_goes_on;
use crate::fixture;
use crate::place::{Place, assert_fails, builder, eventually, mailbox, note, pending_texts, roomy};

fn mode(path: impl AsRef<Path>) -> u32 {
    fs::metadata(path).unwrap().mode() & 0o777
}

fn log_bytes(place: &Place) -> u64 {
    fs::metadata(place.path().with_extension("db-wal")).unwrap().len()
}

#[test]
fn files_and_directories_are_for_their_owner_alone() {
    let place = Place::sqlite();
    let (made, touched) = (place.directory.path().join("a/b/mail.db"), place.path());
    fs::write(&touched, "").unwrap();
    fs::set_permissions(&touched, Permissions::from_mode(0o644)).unwrap();
    for path in [&made, &touched] {
        let mailbox = mailbox(path.to_str().unwrap());
        mailbox.send(note("private")).unwrap();
        assert_eq!(
            ["db", "db-wal", "db-shm"].map(|end| mode(path.with_extension(end))),
            [0o600; 3]
        );
    }
    assert_eq!(["a", "a/b"].map(|name| mode(place.directory.path().join(name))), [0o700; 2]);
}

#[test]
fn an_empty_boundary_writes_nothing() {
    let place = Place::sqlite();
    let clock = std::sync::Arc::new(drift_guard_core::ManualClock::default());
    let open = || place.builder().clock(clock.clone()).open("coder").unwrap();
    assert!(open().take().unwrap().is_none());
    let before = fs::read(place.path()).unwrap();
    let mailbox = open();
    assert!(mailbox.take().unwrap().is_none());
    assert_eq!(log_bytes(&place), 0);
    drop(mailbox);
    assert_eq!(fs::read(place.path()).unwrap(), before);
}

const NEW_FILES: usize = 8;

pub fn send_to_new_files(directory: &str) {
    eventually(|| Path::new(directory).join("go").exists().then_some(()));
    for n in 0..NEW_FILES {
        mailbox(&format!("sqlite://{directory}/{n}/mail.db?timeout=60s"))
            .send(note("first!"))
            .unwrap();
    }
}

#[test]
fn many_processes_can_create_the_file_at_once() {
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path().to_str().unwrap();
    let processes: Vec<_> = (0..12).map(|_| Process::start(&["create", directory])).collect();
    fs::write(format!("{directory}/go"), "").unwrap();
    processes.into_iter().for_each(Process::succeeds);
    for n in 0..NEW_FILES {
        assert_eq!(mailbox(&format!("{directory}/{n}/mail.db")).pending().unwrap(), 12);
    }
}

#[test]
fn the_file_stops_growing() {
    let place = Place::sqlite();
    place.mailbox().pending().unwrap();
    // The feed grows until it is full.
    crate::sqlite_feed::fill(&place, 300);
    let size_after = |rounds: std::ops::Range<usize>| {
        let mailbox = place.mailbox_with(Policy::default().with_history(100).with_log_bytes(4096));
        for round in rounds {
            for n in round * 20..(round + 1) * 20 {
                let message = Message::new(format!("s{n}"), "x".repeat(200));
                mailbox.send(message.with_id(n.to_string()).with_key(n.to_string())).unwrap();
            }
            mailbox.take().unwrap().unwrap().commit().unwrap();
        }
        drop(mailbox);
        let count = "SELECT count(*) FROM records";
        let rows: i64 =
            Connection::open(place.path()).unwrap().query_row(count, [], |row| row.get(0)).unwrap();
        (rows, fs::metadata(place.path()).unwrap().len())
    };
    let (early, late) = (size_after(0..20), size_after(20..120));
    assert!(late.0 <= early.0, "{early:?} grew to {late:?}");
    assert!(late.1 <= early.1 + 4 * 4096, "{early:?} grew to {late:?}");
}

#[test]
fn the_log_stays_short_under_several_writers() {
    let place = Place::sqlite();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let mailbox = place.mailbox_with(roomy());
                // About 60 MiB of log in all, if it were never reused.
                for _ in 0..500 {
                    mailbox.send(note("x".repeat(7000))).unwrap();
                    assert!(log_bytes(&place) < 24 << 20);
                }
            });
        }
    });
}

#[test]
fn a_file_that_is_not_ours_is_refused_and_untouched() {
    let sql =
        |place: &Place, sql| Connection::open(place.path()).unwrap().execute_batch(sql).unwrap();
    let [text, foreign, newer] = [(); 3].map(|()| Place::sqlite());
    fs::write(text.path(), "shopping list\n".repeat(50)).unwrap();
    sql(&foreign, "CREATE TABLE records (title TEXT)");
    newer.mailbox().send(note("kept")).unwrap();
    sql(&newer, "PRAGMA user_version = 3");
    for (place, words) in [
        (text, "not a drift-guard store"),
        (foreign, "another program's database"),
        (newer, "format version 3, and this release reads versions 1 and 2"),
    ] {
        let before = fs::read(place.path()).unwrap();
        assert!(assert_fails(place.mailbox().send(note("hello")), words).contains("mail.db"));
        assert_fails(place.mailbox().take(), words);
        assert_eq!(fs::read(place.path()).unwrap(), before);
        assert_eq!(fs::read_dir(place.directory.path()).unwrap().count(), 1);
    }
}

#[test]
fn an_upgrade_under_an_open_handle_is_noticed() {
    let place = Place::sqlite();
    let mailbox = place.mailbox();
    mailbox.send(note("kept")).unwrap();
    Connection::open(place.path()).unwrap().execute_batch("PRAGMA user_version = 3").unwrap();
    assert_fails(mailbox.send(note("hello")), "format version 3");
}

#[test]
fn a_path_that_cannot_be_a_file_is_an_error() {
    let place = Place::sqlite();
    assert_fails(mailbox(place.directory.path().to_str().unwrap()).pending(), "not a file");
    fs::write(place.path(), "").unwrap();
    let below_a_file = place.path().join("mail.db");
    assert_fails(mailbox(below_a_file.to_str().unwrap()).pending(), "cannot be opened or made");
}

#[test]
fn a_truncated_file_is_called_corrupt_and_untouched() {
    let place = Place::sqlite();
    let whole = fs::read(fixture::path("v1.db")).unwrap();
    let half = &whole[..whole.len() / 2];
    fs::write(place.path(), half).unwrap();
    assert_fails(place.mailbox().send(note("hello")), "corrupt");
    assert_eq!(fs::read(place.path()).unwrap(), half);
}

#[test]
fn damage_anywhere_gives_an_error_or_true_mail() {
    let files = ["v1.db", "v2.db"].map(|name| fs::read(fixture::path(name)).unwrap());
    let (mut random, mut errors) = (fastrand::Rng::with_seed(1), 0);
    for whole in files.iter().cycle().take(200) {
        let (place, mut bytes) = (Place::sqlite(), whole.clone());
        for _ in 0..3 {
            bytes[random.usize(..whole.len())] ^= 1 << random.u8(..8);
        }
        fs::write(place.path(), bytes).unwrap();
        match fixture::read_everything(&place) {
            Ok(messages) => assert!(messages.iter().all(|it| fixture::messages().contains(it))),
            Err(Error::Store(_)) => errors += 1,
            Err(other) => panic!("{other}"),
        }
    }
    assert!(errors > 10, "only {errors} were noticed");
}

#[test]
fn a_damaged_or_missing_record_is_an_error() {
    for (damage, words) in [
        ("UPDATE records SET value = CAST('{}' AS BLOB) WHERE key = x'6e'", "fails its checksum"),
        ("UPDATE records SET value = CAST(replace(value, 'kept', 'lost') AS BLOB)", "checksum"),
        ("DELETE FROM records WHERE key = x'6e'", "root record is missing"),
        ("DELETE FROM records WHERE key != x'6e'", "do not match their count"),
    ] {
        let place = Place::sqlite();
        place.mailbox().send(note("kept")).unwrap();
        Connection::open(place.path()).unwrap().execute_batch(damage).unwrap();
        assert_fails(place.mailbox().take(), words);
        // Other mailboxes go on.
        place.builder().open("other").unwrap().send(note("hello")).unwrap();
    }
}

pub fn be_refused_as_read_only(url: &str) {
    assert_fails(mailbox(url).send(note("hello")), "read-only");
    assert_fails(mailbox(url).take(), "read-only");
}

#[test]
fn a_read_only_file_or_directory_is_an_error_and_loses_nothing() {
    const NOBODY: u32 = 65534;
    for (file_mode, directory_mode) in [(0o400, 0o700), (0o600, 0o500)] {
        let place = Place::sqlite();
        place.mailbox().send(note("kept")).unwrap();
        let (file, directory) = (place.path(), place.directory.path());
        let mut command = Command::new(program());
        if fs::metadata(&file).unwrap().uid() == 0 {
            // Permissions do not bind root. Another user may have no path to this program but this.
            command = Command::new("/proc/self/exe");
            command.uid(NOBODY);
            [&*file, directory].iter().for_each(|path| chown(path, Some(NOBODY), None).unwrap());
        }
        let set =
            |path: &Path, mode| fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
        set(&file, file_mode);
        set(directory, directory_mode);
        Process(cast(command, &["read-only", &place.url]).spawn().unwrap()).succeeds();
        set(&file, 0o600);
        set(directory, 0o700);
        assert_eq!(fs::read_dir(directory).unwrap().count(), 1);
        assert_eq!(pending_texts(&place.mailbox()), ["kept"]);
    }
}

pub fn send_until_the_disk_is_full(url: &str) {
    let mailbox = builder(url).policy(roomy()).open("coder").unwrap();
    let mut sends = (0..10_000).map(|n| (n, mailbox.send(note(format!("{n:01000}")))));
    let (accepted, failure) = sends.find(|(_, sent)| sent.is_err()).unwrap();
    assert_fails(failure, "full");
    let path = url.trim_start_matches("sqlite://").replace("mail.db?timeout=60s", "accepted");
    fs::write(path, accepted.to_string()).unwrap();
}

#[test]
fn a_full_disk_is_an_error_and_loses_nothing() {
    let place = Place::sqlite();
    // A limit on file size fails a write as a full disk does, and needs no privilege.
    let mut shell = Command::new("sh");
    shell.args(["-c", "trap '' XFSZ; ulimit -f 128; exec \"$0\" \"$@\""]).arg(program());
    Process(cast(shell, &["fill", &place.url]).spawn().unwrap()).succeeds();

    let accepted = fs::read_to_string(place.directory.path().join("accepted")).unwrap();
    let accepted: u64 = accepted.parse().unwrap();
    assert!(accepted > 0);
    let mailbox = place.mailbox();
    assert!(pending_texts(&mailbox).into_iter().eq((0..accepted).map(|n| format!("{n:01000}"))));
    assert_eq!(mailbox.send(note("room again")).unwrap(), Sent::Queued(Seq(accepted + 1)));
}

#[test]
fn a_writer_that_never_finishes_fails_sends_but_not_reads() {
    let place = Place::sqlite();
    let mailbox = mailbox(&place.url.replace("60s", "100ms"));
    mailbox.send(note("kept")).unwrap();
    let stuck = Connection::open(place.path()).unwrap();
    stuck.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_fails(mailbox.send(note("hello")), "another process has kept the file");
    assert_eq!(pending_texts(&mailbox), ["kept"]);
    assert_the_runtime_goes_on(place.mailbox(), || drop(stuck));
}

#[test]
fn a_handle_follows_a_deleted_file_to_its_successor() {
    let place = Place::sqlite();
    let old = place.mailbox();
    old.send(note("deleted")).unwrap();
    fs::remove_dir_all(place.directory.path()).unwrap();
    let new = place.mailbox();
    new.send(note("first")).unwrap();
    old.send(note("second")).unwrap();
    drop(new);
    drop(old);
    assert_eq!(pending_texts(&place.mailbox()), ["first", "second"]);
}
