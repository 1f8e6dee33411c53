//! One connection: making and recognising the file, transactions, and keeping the log short.

use std::cell::Cell;
use std::fs::{self, DirBuilder, Metadata, OpenOptions};
use std::io::{self, ErrorKind};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use drift_guard_core::store::Intent;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::fault::{Fault, READ_ONLY};
use super::table::SCHEMA;
use crate::failure::other_format;
use crate::format::{FIRST_VERSION, VERSION};
use crate::location::File;
use crate::lock;

const APPLICATION_ID: i64 = i32::from_be_bytes(*b"drft") as i64;
const MAX_LOG_BYTES: u64 = 4 << 20;
const COMMITS_PER_LOG_CHECK: u32 = 16;
const CHECKPOINT_PATIENCE: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub(super) struct Database {
    connection: Connection,
    identity: Identity,
    commits: Cell<u32>,
}

/// Tells a file from a later one at the same path.
type Identity = Option<(u64, u64)>;

fn identity(metadata: &Metadata) -> Identity {
    cfg_select! {
        unix => Some((metadata.dev(), metadata.ino())),
        // Elsewhere an open file cannot be replaced.
        _ => metadata.is_file().then_some((0, 0)),
    }
}

impl Database {
    pub fn open(file: &File) -> Result<Self, Fault> {
        let metadata = find_or_make(&file.path)?;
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
        let database = Self { connection, identity: identity(&metadata), commits: Cell::new(0) };
        match database.is_blank() {
            Ok(true) => database.initialise(&file.path)?,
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

    /// False once the file was deleted or replaced: nobody would read what is written to it.
    pub fn is_at(&self, path: &Path) -> bool {
        fs::metadata(path).is_ok_and(|metadata| identity(&metadata) == self.identity)
    }

    /// Closes without the checkpoint that would write to the file and delete its log.
    pub fn abandon(self) {
        let _ = self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
    }

    pub fn begin(&self, intent: Intent) -> Result<Transaction<'_>, Fault> {
        let mut transaction = self.begin_unchecked(intent)?;
        // A newer release may have upgraded the file since it was opened.
        match self.number("PRAGMA user_version")? {
            VERSION => {}
            FIRST_VERSION => transaction.upgrades = true,
            other => return Err(other_format(other).into()),
        }
        Ok(transaction)
    }

    fn begin_unchecked(&self, intent: Intent) -> Result<Transaction<'_>, Fault> {
        self.execute(if intent == Intent::Write { "BEGIN IMMEDIATE" } else { "BEGIN" })?;
        Ok(Transaction { database: self, upgrades: false })
    }

    /// Whether the file holds nothing yet. Anything but that or a store is an error.
    fn is_blank(&self) -> Result<bool, Fault> {
        let _snapshot = self
            .connection
            .is_autocommit()
            .then(|| self.begin_unchecked(Intent::Read))
            .transpose()?;
        match (self.number("PRAGMA application_id")?, self.number("PRAGMA user_version")?) {
            (APPLICATION_ID, FIRST_VERSION | VERSION) => Ok(false),
            (APPLICATION_ID, other) => Err(other_format(other).into()),
            (0, 0) if self.number("SELECT count(*) FROM sqlite_schema")? == 0 => Ok(true),
            _ => Err(Fault::other(
                "the file is another program's database (it was left as it is; name another path)",
            )),
        }
    }

    fn initialise(&self, path: &Path) -> Result<(), Fault> {
        // An empty file made by `touch` is open to all, and the log takes the file's mode.
        #[cfg(unix)]
        if fs::metadata(path)?.mode() & 0o077 != 0 {
            fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
        }
        let mode: String =
            self.connection.query_row("PRAGMA journal_mode = WAL", [], |row| row.get(0))?;
        if mode != "wal" {
            return Err(Fault::other(
                "its file system cannot share a SQLite log (use a local disk)",
            ));
        }
        let transaction = self.begin_unchecked(Intent::Write)?;
        if self.is_blank()? {
            self.connection.execute_batch(&format!(
                "{SCHEMA}; PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION}"
            ))?;
        }
        transaction.commit()
    }

    /// SQLite's automatic checkpoint lets other writers go on, so under steady load from several
    /// processes it never catches up and the log grows without end. This one holds them off.
    fn shorten_log(&self) -> rusqlite::Result<()> {
        let commits = self.commits.replace(self.commits.get().wrapping_add(1));
        if !commits.is_multiple_of(COMMITS_PER_LOG_CHECK) || self.log_bytes() <= MAX_LOG_BYTES {
            return Ok(());
        }
        self.connection.busy_timeout(CHECKPOINT_PATIENCE)?;
        let checkpoint = self.number("PRAGMA wal_checkpoint(RESTART)");
        self.connection.busy_timeout(Duration::ZERO).and(checkpoint.map(drop))
    }

    fn log_bytes(&self) -> u64 {
        let log = self.connection.path().and_then(|path| fs::metadata(format!("{path}-wal")).ok());
        log.map_or(0, |metadata| metadata.len())
    }

    fn execute(&self, sql: &str) -> rusqlite::Result<()> {
        self.connection.prepare_cached(sql)?.execute([]).map(drop)
    }

    fn number(&self, sql: &str) -> rusqlite::Result<i64> {
        self.connection.prepare_cached(sql)?.query_row([], |row| row.get(0))
    }
}

/// Rolls back when dropped. Unlike rusqlite's, it does not parse its statements each time.
pub(super) struct Transaction<'a> {
    database: &'a Database,
    /// Whether the file has the first format, which a commit ends.
    pub upgrades: bool,
}

impl Transaction<'_> {
    pub fn commit(self) -> Result<(), Fault> {
        if self.upgrades {
            // Not from the cache of statements: SQLite can act on a pragma while preparing it.
            self.database.connection.pragma_update(None, "user_version", VERSION)?;
        }
        self.database.execute("COMMIT")?;
        // The commit stands either way, and a later one tries again.
        let _ = self.database.shorten_log();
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

/// Makes the file and its directories, if need be, for their owner alone.
fn find_or_make(path: &Path) -> io::Result<Metadata> {
    // Closing any descriptor of a file drops all of the process's locks on it, so no other thread
    // may get as far as SQLite while this one has the new file open.
    static MAKING: Mutex<()> = Mutex::new(());
    let _making = lock(&MAKING);
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        found => return found,
    }
    let (mut directories, mut options) = (DirBuilder::new(), OpenOptions::new());
    #[cfg(unix)]
    {
        directories.mode(0o700);
        options.mode(0o600);
    }
    directories.recursive(true).create(path.parent().unwrap_or(path))?;
    options.write(true).create(true).truncate(false).open(path)?.metadata()
}
