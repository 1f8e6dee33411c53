//! One connection: making and recognising the file, transactions, and keeping the log short.

use std::cell::Cell;
use std::fs;
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::disk::{self, Identity, LastWrite};
use super::fault::{Fault, READ_ONLY};
use super::{schema, seal};
use crate::location::File;

const MAX_LOG_BYTES: u64 = 4 << 20;
const COMMITS_PER_LOG_CHECK: u32 = 16;
const CHECKPOINT_PATIENCE: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub(super) struct Database {
    connection: Connection,
    path: PathBuf,
    identity: Identity,
    last_write: Cell<LastWrite>,
    /// Whether the seal was checked since `last_write`.
    is_checked: Cell<bool>,
    commits: Cell<u32>,
}

impl Database {
    pub fn open(file: &File) -> Result<Self, Fault> {
        let metadata = disk::find_or_make(&file.path)?;
        if !metadata.is_file() {
            return Err(Fault::other("it is not a file (name a file, such as mail.db)"));
        }
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&file.path, flags)?;
        if connection.is_readonly(rusqlite::MAIN_DB)? {
            // Even a read would leave a read-only log behind, to trip up later writers.
            return Err(Fault::other(READ_ONLY));
        }
        connection.busy_timeout(Duration::ZERO)?;
        let database = Self {
            connection,
            path: file.path.clone(),
            identity: Identity::of(&metadata),
            last_write: Cell::new(LastWrite::of(&metadata)),
            is_checked: Cell::new(false),
            commits: Cell::new(0),
        };
        match database.is_blank() {
            Ok(true) => database.initialise()?,
            Ok(false) => {}
            Err(fault) => {
                if !fault.is_busy() && database.log_bytes() > 0 {
                    database.abandon();
                }
                return Err(fault);
            }
        }
        let sync = if file.sync_full { "FULL; PRAGMA fullfsync = ON" } else { "NORMAL" };
        database.connection.execute_batch(&format!(
            "PRAGMA synchronous = {sync}; PRAGMA wal_autocheckpoint = 0;
             PRAGMA journal_size_limit = {MAX_LOG_BYTES}; PRAGMA cell_size_check = ON"
        ))?;
        Ok(database)
    }

    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    pub fn connection_mut(&mut self) -> &mut Connection {
        &mut self.connection
    }

    /// False once the file was deleted or replaced: nobody would read what is written to it.
    pub fn is_current(&self) -> bool {
        let Ok(metadata) = fs::metadata(&self.path) else { return false };
        if self.last_write.replace(LastWrite::of(&metadata)) != LastWrite::of(&metadata) {
            self.is_checked.set(false);
        }
        Identity::of(&metadata) == self.identity
    }

    /// The last connection to close writes the log into the file, so it has to be the log's file.
    pub fn close(self) {
        if self.is_current() && !self.is_checked.get() && self.begin_read().is_err() {
            self.abandon();
        }
    }

    /// Closes without the checkpoint that would write to the file and delete its log.
    pub fn abandon(self) {
        let _ = self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
    }

    pub fn begin_read(&self) -> Result<Transaction<'_>, Fault> {
        self.begin(false)
    }

    pub fn begin(&self, as_writer: bool) -> Result<Transaction<'_>, Fault> {
        if !self.is_checked.get() {
            // SQLite trusts its cache for as long as the log does not change.
            self.connection.execute_batch("PRAGMA shrink_memory")?;
        }
        let mut transaction = self.begin_unchecked(as_writer)?;
        // A newer release may have upgraded the file since it was opened.
        transaction.has_first_format = schema::has_first_format(&self.connection)?;
        if !self.is_checked.get() {
            let is_moot = transaction.has_first_format || self.log_bytes() == 0;
            self.is_checked.set(is_moot || seal::check(&self.connection, &self.path)?);
        }
        Ok(transaction)
    }

    fn begin_unchecked(&self, as_writer: bool) -> Result<Transaction<'_>, Fault> {
        self.execute(if as_writer { "BEGIN IMMEDIATE" } else { "BEGIN" })?;
        Ok(Transaction { database: self, has_first_format: false })
    }

    fn is_blank(&self) -> Result<bool, Fault> {
        let _snapshot = self.begin_unchecked(false)?;
        schema::is_blank(&self.connection)
    }

    fn initialise(&self) -> Result<(), Fault> {
        // An empty file made by `touch` is open to all, and the log takes the file's mode.
        #[cfg(unix)]
        if fs::metadata(&self.path)?.mode() & 0o077 != 0 {
            fs::set_permissions(&self.path, fs::Permissions::from_mode(0o600))?;
        }
        let mode: String =
            self.connection.query_row("PRAGMA journal_mode = WAL", [], |row| row.get(0))?;
        if mode != "wal" {
            return Err(Fault::other(
                "its file system cannot share a SQLite log (use a local disk)",
            ));
        }
        let _transaction = self.begin_unchecked(true)?;
        if schema::is_blank(&self.connection)? {
            schema::create(&self.connection)?;
        }
        Ok(self.execute("COMMIT")?)
    }

    /// SQLite's automatic checkpoint lets other writers go on, so under steady load from several
    /// processes it never catches up and the log grows without end. This one holds them off.
    fn shorten_log(&self) -> rusqlite::Result<()> {
        let commits = self.commits.replace(self.commits.get().wrapping_add(1));
        if !commits.is_multiple_of(COMMITS_PER_LOG_CHECK) || self.log_bytes() <= MAX_LOG_BYTES {
            return Ok(());
        }
        self.checkpoint()
    }

    /// Writes the log into the file, unless other processes stay in the way.
    pub fn checkpoint(&self) -> rusqlite::Result<()> {
        self.connection.busy_timeout(CHECKPOINT_PATIENCE)?;
        let checkpoint = || {
            let seal = seal::current(&self.connection)?;
            let was_blocked: bool =
                self.connection
                    .query_row("PRAGMA wal_checkpoint(RESTART)", [], |row| row.get(0))?;
            if was_blocked { Ok(()) } else { seal::advance(&self.connection, seal) }
        };
        checkpoint().and(self.connection.busy_timeout(Duration::ZERO))
    }

    fn log_bytes(&self) -> u64 {
        let log = self.connection.path().and_then(|path| fs::metadata(format!("{path}-wal")).ok());
        log.map_or(0, |metadata| metadata.len())
    }

    fn execute(&self, sql: &str) -> rusqlite::Result<()> {
        self.connection.prepare_cached(sql)?.execute([]).map(drop)
    }
}

/// Rolls back when dropped. Unlike rusqlite's, it does not parse its statements each time.
pub(super) struct Transaction<'a> {
    database: &'a Database,
    /// Whether the file had the first format when this began.
    pub has_first_format: bool,
}

impl Transaction<'_> {
    /// Upgrades the file if need be, runs `write`, and commits.
    pub fn commit(self, write: impl FnOnce() -> rusqlite::Result<()>) -> Result<(), Fault> {
        let database = self.database;
        if self.has_first_format {
            schema::upgrade(&database.connection)?;
        } else if database.commits.get() == 0 && database.log_bytes() == 0 {
            seal::advance(&database.connection, seal::current(&database.connection)?)?;
        }
        write()?;
        database.execute("COMMIT")?;
        // The commit stands either way, and a later one tries again.
        let _ = database.shorten_log();
        Ok(())
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if !self.database.connection.is_autocommit() {
            // After a failure the pool closes the connection, which also rolls back.
            let _ = self.database.execute("ROLLBACK");
        }
    }
}
