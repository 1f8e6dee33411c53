//! Copying a store out and in, while other processes use it.

use std::ffi::OsStr;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::time::Duration;

use drift_guard_core::store::{Conclusion, Head, Intent, Ledger, Reach, StoreResult};
use drift_guard_core::{StoreError, StoreErrorKind, fork};
use rusqlite::backup::{Backup, StepResult};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, ffi};

use super::disk::Identity;
use super::fault::Fault;
use super::store::{Sqlite, write};
use super::table::{self, Table};
use super::{feed, schema, seal};
use crate::ledger::{self, View};
use crate::location::Location;

/// What a backup holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Contents {
    /// How many mailboxes, the damaged ones included.
    pub mailboxes: usize,
    /// How many messages are pending or in flight.
    pub messages: usize,
    /// The mailboxes that have a damaged record. They are copied as they are.
    pub damaged: Vec<String>,
}

impl Display for Contents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { mailboxes, messages, .. } = *self;
        let plural = |count, ending| if count == 1 { "" } else { ending };
        write!(f, "{mailboxes} mailbox{} with ", plural(mailboxes, "es"))?;
        write!(f, "{messages} undelivered message{}", plural(messages, "s"))
    }
}

/// Why [`backup`] or [`restore`] changed nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BackupError {
    /// The store is not a SQLite file, or the other file cannot serve.
    #[error("{0}")]
    Invalid(String),
    /// Something would be lost, and the call was not forced.
    #[error("{0}")]
    WouldDiscard(String),
    /// The store or the disk failed.
    #[error(transparent)]
    Failed(StoreError),
}

/// Writes the SQLite store at `location`, as it is at one moment, to a file that only its owner can
/// read. The file appears whole or not at all, and replaces another only with `force`.
pub fn backup(
    location: impl AsRef<OsStr>,
    to: impl AsRef<Path>,
    force: bool,
) -> Result<Contents, BackupError> {
    let (_no_fork, to) = (fork::hold(), to.as_ref());
    let store = open(location.as_ref(), to)?;
    if !store.file.path.exists() {
        let path = store.file.path.display();
        return Err(BackupError::Invalid(format!("there is no store at {path} to back up")));
    }
    if to.is_dir() {
        return Err(invalid(to, "it is a directory (name a file in it)"));
    }
    if log_of(to).exists() {
        return Err(invalid(to, "it is a database with a log, so it may be in use (name another)"));
    }
    if !force && to.symlink_metadata().is_ok() {
        return Err(BackupError::WouldDiscard(format!("{} exists already", to.display())));
    }

    let cannot_write = |error: std::io::Error| {
        BackupError::Failed(StoreError::new(format!("cannot write {}: {error}", to.display())))
    };
    let target = std::path::absolute(to).map_err(cannot_write)?;
    let directory = target.parent().unwrap_or(&target);
    let draft = tempfile::NamedTempFile::with_prefix_in(".drift-guard-", directory);
    // The error's own text names the draft, of which the user knows nothing.
    let draft = draft.map_err(|error| match error.kind() {
        std::io::ErrorKind::NotFound => {
            cannot_write(std::io::Error::other("there is no such directory"))
        }
        kind => cannot_write(kind.into()),
    })?;
    let contents = store.patiently(Intent::Read, |database| {
        let mut copy = Connection::open(draft.path())?;
        let snapshot = database.begin_read()?;
        copy_all(database.connection(), &mut copy)?;
        if !snapshot.has_first_format {
            seal::replace(&copy)?;
        }
        drop(snapshot);
        let contents = check(&copy)?;
        // An explicit checkpoint reports a full disk, which the one at the close would not.
        copy.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?;
        Ok(contents)
    });
    let contents = contents.map_err(|fault| BackupError::Failed(fault.at(&store.file.path)))?;
    let kept = if force { draft.persist(&target) } else { draft.persist_noclobber(&target) };
    kept.map_err(|it| it.error).and_then(|file| file.sync_all()).map_err(cannot_write)?;
    #[cfg(unix)]
    std::fs::File::open(directory).and_then(|it| it.sync_all()).map_err(cannot_write)?;
    Ok(contents)
}

/// Replaces all of the SQLite store at `location` with the backup `from`, in one transaction. A
/// store that has mailboxes, or is corrupt, is replaced only with `force`.
///
/// No receipt, batch or event position from before can settle or name a message afterwards. Mail
/// that was in flight at the backup is pending again.
pub fn restore(
    location: impl AsRef<OsStr>,
    from: impl AsRef<Path>,
    force: bool,
) -> Result<Contents, BackupError> {
    let (_no_fork, from) = (fork::hold(), from.as_ref());
    let store = open(location.as_ref(), from)?;
    let path = &store.file.path;
    if !from.is_file() {
        return Err(invalid(from, "there is no such file"));
    }
    let prepared = store.pool.beside(&store.file, || prepare(from));
    let (copy, contents) = prepared.map_err(|fault| match fault.is_corrupt() {
        true => invalid(from, "it is corrupt, or is not a backup (the store was left as it is)"),
        false => invalid(from, fault),
    })?;

    let mut discarded = None;
    let restored = store.patiently(Intent::Take, |database| {
        if !force {
            let _snapshot = database.begin_read()?;
            discarded = Some(survey(database.connection())?).filter(|it| it.mailboxes > 0);
        }
        if discarded.is_none() {
            copy_all(&copy, database.connection_mut())?;
            // The restore stands either way.
            let _ = database.checkpoint();
        }
        Ok(())
    });
    let would_discard = |what: &dyn Display| {
        let (from, path) = (from.display(), path.display());
        BackupError::WouldDiscard(format!(
            "{from} has {contents}; restoring it would discard what is in {path}: {what}"
        ))
    };
    match (restored, discarded) {
        (Ok(()), Some(discarded)) => Err(would_discard(&discarded)),
        (Err(fault), _) if fault.is_corrupt() && !force => {
            Err(would_discard(&"a file that is corrupt, or is not a store"))
        }
        (Err(fault), _) if fault.is_corrupt() => store
            .pool
            .beside(&store.file, || replace_corrupt(&copy, path, store.file.timeout))
            .map_err(|fault| BackupError::Failed(fault.at(path))),
        (restored, _) => restored.map_err(|fault| BackupError::Failed(fault.at(path))),
    }?;
    Ok(contents)
}

/// `other` is the backup.
fn open(location: &OsStr, other: &Path) -> Result<Sqlite, BackupError> {
    let location = Location::parse(location).map_err(|it| BackupError::Invalid(it.to_string()))?;
    let Location::Sqlite(file) = location else {
        let tool = match location.feature() {
            "redis" => {
                "Redis, save with `redis-cli --rdb FILE`, and start the server from that file"
            }
            _ => "Postgres, use `pg_dump` and `pg_restore`",
        };
        return Err(BackupError::Invalid(format!("this is only for a SQLite store; for {tool}")));
    };
    let identity = |path: &Path| path.metadata().ok().map(|file| Identity::of(&file));
    let is_same = |own: &Path| match cfg!(unix) {
        true => identity(own).is_some_and(|own| Some(own) == identity(other)),
        false => own.canonicalize().is_ok_and(|own| other.canonicalize().ok() == Some(own)),
    };
    let own_files = [file.path.clone(), log_of(&file.path), beside(&file.path, "-shm")];
    if own_files
        .iter()
        .any(|own| is_same(own) || std::path::absolute(other).is_ok_and(|it| it == *own))
    {
        return Err(invalid(other, "it is the store's own file"));
    }
    Ok(Sqlite::new(file, Reach::Nowhere))
}

fn invalid(backup: &Path, problem: impl Display) -> BackupError {
    BackupError::Invalid(format!("backup {}: {problem}", backup.display()))
}

fn log_of(path: &Path) -> PathBuf {
    beside(path, "-wal")
}

fn beside(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.canonicalize().unwrap_or_else(|_| path.to_owned()).into_os_string();
    name.push(ending);
    name.into()
}

/// In one step, and so in one transaction on each side.
fn copy_all(from: &Connection, to: &mut Connection) -> rusqlite::Result<()> {
    match Backup::new(from, to)?.step(-1)? {
        StepResult::Done => Ok(()),
        _ => Err(failure(ffi::SQLITE_BUSY)),
    }
}

fn failure(code: i32) -> rusqlite::Error {
    rusqlite::Error::SqliteFailure(ffi::Error::new(code), None)
}

/// A checked copy of the backup in a temporary file, as the store is to hold it.
fn prepare(backup: &Path) -> Result<(Connection, Contents), Fault> {
    let source = match log_of(backup).exists() {
        true => {
            Connection::open_with_flags(backup.canonicalize()?, OpenFlags::SQLITE_OPEN_READ_ONLY)
        }
        false => seal::open_without_log(backup),
    }?;
    if schema::is_blank(&source)? {
        return Err(Fault::other("it is empty"));
    }
    let mut copy = Connection::open("")?;
    copy_all(&source, &mut copy)?;
    let contents = check(&copy)?;

    copy.execute_batch("BEGIN")?;
    if schema::has_first_format(&copy)? {
        schema::upgrade(&copy)?;
    }
    for name in table::names_from(&copy, "", usize::MAX)? {
        unless_damaged(start_new_epoch(&copy, &name))?;
    }
    feed::restart(&copy)?;
    seal::replace(&copy)?;
    // After a `VACUUM` each table starts on the same page in every restored file, so a connection
    // that takes one's schema for another's is still right.
    copy.execute_batch("COMMIT; VACUUM")?;
    Ok((copy, contents))
}

/// The mailbox will give out again the numbers that it gave out after the backup.
fn start_new_epoch(connection: &Connection, mailbox: &str) -> Result<(), Fault> {
    let mut table = Table::new(connection, mailbox);
    let mut view = View::new(table.root(Intent::Write)?);
    let mut operation = |head: Option<Head>, ledger: &mut dyn Ledger| {
        let Some(mut head) = head else { return Ok(Conclusion::Unchanged) };
        head.epoch = getrandom::u64().map_err(|error| StoreError::new(error.to_string()))?;
        // Nobody can settle what was lent under the old epoch, so its leases end now.
        let now = ledger.now()?;
        if let Some(flight) = &mut head.flight {
            (flight.until, flight.may_be_read) = (now, true);
            (flight.while_reader_lives, flight.before_guards) = (false, false);
        }
        head.returns.iter_mut().for_each(|loan| loan.until = now);
        if head.pending.messages > 0 || head.flight.is_some() || !head.returns.is_empty() {
            head.due = Some(head.due.map_or(now, |due| due.min(now)));
        }
        if head.parked.take().is_some() {
            ledger.set_parked(None)?;
        }
        StoreResult::Ok(Conclusion::Save(head))
    };
    let outcome = ledger::run(&mut table, &mut view, Intent::Write, &mut operation)?;
    Ok(write(connection, mailbox, outcome, &view)?)
}

/// Writes over a file that SQLite would refuse to open, through its log if it has one.
fn replace_corrupt(copy: &Connection, path: &Path, timeout: Duration) -> Result<(), Fault> {
    let mut file = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    file.busy_timeout(timeout)?;
    file.set_db_config(DbConfig::SQLITE_DBCONFIG_RESET_DATABASE, true)?;
    copy_all(copy, &mut file)?;
    file.set_db_config(DbConfig::SQLITE_DBCONFIG_RESET_DATABASE, false)?;
    // Until a checkpoint, a new process may still find a file whose header it cannot read.
    Ok(file.execute_batch("PRAGMA journal_mode = WAL; PRAGMA wal_checkpoint(TRUNCATE)")?)
}

/// Checks every page and every record.
fn check(connection: &Connection) -> Result<Contents, Fault> {
    let verdict: String =
        connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
    if verdict != "ok" {
        return Err(failure(ffi::SQLITE_CORRUPT).into());
    }
    survey(connection)
}

fn survey(connection: &Connection) -> Result<Contents, Fault> {
    let mut contents = Contents::default();
    for name in table::names_from(connection, "", usize::MAX)? {
        contents.mailboxes += 1;
        match unless_damaged(count_messages(connection, &name))? {
            Some(messages) => contents.messages += messages,
            None => contents.damaged.push(name),
        }
    }
    Ok(contents)
}

fn count_messages(connection: &Connection, mailbox: &str) -> Result<usize, Fault> {
    let (mut table, mut messages) = (Table::new(connection, mailbox), 0);
    table.verify()??;
    let mut view = View::new(table.root(Intent::Read)?);
    ledger::run(&mut table, &mut view, Intent::Read, &mut |head, _| {
        if let Some(head) = head {
            let lent = head.returns.iter().map(|loan| loan.load);
            let loads = lent.chain(head.flight.map(|flight| flight.load)).chain([head.pending]);
            messages = loads.map(|load| load.messages).sum();
        }
        Ok(Conclusion::Unchanged)
    })?;
    Ok(messages)
}

/// One damaged mailbox must not keep the others from being saved or restored.
fn unless_damaged<T>(result: Result<T, Fault>) -> Result<Option<T>, Fault> {
    match result {
        Err(Fault::Other(error)) if error.kind() == StoreErrorKind::Damaged => Ok(None),
        result => result.map(Some),
    }
}
