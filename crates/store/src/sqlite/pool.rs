//! The process's open connections.
//!
//! They are kept in one place because of `fork`. A child inherits SQLite's record of the locks
//! that its parent holds, but not the locks, and SQLite shares that record among all connections
//! to a file. So a child must close every inherited connection before it opens one.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use drift_guard_core::fork;

use super::fault::Fault;
use super::file::Database;
use crate::location::File;
use crate::lock;

const MAX_PER_STORE: usize = 8;

struct Connections {
    process: u32,
    /// Each with the number of its pool.
    idle: Vec<(u64, Database)>,
    /// How many connections each pool has lent. None has an entry of zero.
    lent: BTreeMap<u64, usize>,
    /// Whether a connection was in use at the fork, by a thread that the child does not have.
    stranded: bool,
}

fn connections() -> MutexGuard<'static, Connections> {
    static ALL: Mutex<Connections> = Mutex::new(Connections {
        process: 0,
        idle: Vec::new(),
        lent: BTreeMap::new(),
        stranded: false,
    });
    let (mut all, process) = (lock(&ALL), std::process::id());
    if all.process != process {
        all.idle.drain(..).for_each(|(_, database)| database.abandon());
        (all.process, all.stranded) = (process, !all.lent.is_empty());
    }
    all
}

/// One store's share of the connections.
#[derive(Debug)]
pub(super) struct Pool {
    number: u64,
    returned: Condvar,
}

/// Counts a connection as lent, also through a panic.
struct Loan<'a> {
    pool: &'a Pool,
    /// The connection, once it is known to be fit for the next caller.
    keep: Option<Database>,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let (mut all, number) = (connections(), self.pool.number);
        all.idle.extend(self.keep.take().map(|database| (number, database)));
        if let Some(lent @ 2..) = all.lent.remove(&number) {
            all.lent.insert(number, lent - 1);
        }
        self.pool.returned.notify_one();
    }
}

impl Pool {
    pub fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self { number: NEXT.fetch_add(1, Ordering::Relaxed), returned: Condvar::new() }
    }

    pub fn with<T>(
        &self,
        file: &File,
        work: impl FnOnce(&mut Database) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let (mut loan, idle) = self.borrow(file.timeout)?;
        let mut database = match idle.filter(Database::is_current) {
            Some(database) => database,
            None => Database::open(file)?,
        };
        let result = work(&mut database);
        // After a real failure, the next call starts from a fresh look at the file.
        match &result {
            Err(fault) if fault.is_corrupt() => database.abandon(),
            Err(fault) if !fault.is_busy() => database.close(),
            _ => loan.keep = Some(database).filter(|it| it.connection().is_autocommit()),
        }
        result
    }

    /// Runs `work`, which opens connections of its own, as one of the pool's users.
    pub fn beside<T>(
        &self,
        file: &File,
        work: impl FnOnce() -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let (mut loan, idle) = self.borrow(file.timeout)?;
        loan.keep = idle;
        work()
    }

    fn borrow(&self, timeout: Duration) -> Result<(Loan<'_>, Option<Database>), Fault> {
        let is_full = |all: &mut Connections| {
            !all.stranded && all.lent.get(&self.number) == Some(&MAX_PER_STORE)
        };
        let waited = self.returned.wait_timeout_while(connections(), timeout, is_full);
        let (mut all, wait) = waited.unwrap_or_else(PoisonError::into_inner);
        if wait.timed_out() {
            return Err(Fault::NoConnection);
        }
        if all.stranded {
            return Err(Fault::other(
                "this process was forked while another thread was using SQLite, so it cannot lock \
                 the file (fork before starting threads, or spawn the process instead)",
            ));
        }
        *all.lent.entry(self.number).or_default() += 1;
        let idle = all.idle.iter().rposition(|(pool, _)| *pool == self.number);
        Ok((Loan { pool: self, keep: None }, idle.map(|index| all.idle.remove(index).1)))
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let _no_fork = fork::hold();
        // The last close writes to the disk, which other stores need not wait for.
        while let Ok((_loan, Some(database))) = self.borrow(Duration::ZERO) {
            database.close();
        }
    }
}
