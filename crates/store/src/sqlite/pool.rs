//! The process's open connections.
//!
//! They are kept in one place because of `fork`. A child inherits SQLite's record of the locks
//! that its parent holds, but not the locks, and SQLite shares that record among all connections
//! to a file. So a child must close every inherited connection before it opens one.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};

use super::fault::Fault;
use super::file::Database;
use crate::location::File;
use crate::lock;

const MAX_IDLE_PER_STORE: usize = 8;

struct Connections {
    process: u32,
    /// Each with the number of its pool.
    idle: Vec<(u64, Database)>,
    lent: usize,
    /// Whether a connection was in use at the fork, by a thread that the child does not have.
    stranded: bool,
}

fn connections() -> MutexGuard<'static, Connections> {
    static ALL: Mutex<Connections> =
        Mutex::new(Connections { process: 0, idle: Vec::new(), lent: 0, stranded: false });
    let (mut all, process) = (lock(&ALL), std::process::id());
    if all.process != process {
        all.idle.drain(..).for_each(|(_, database)| database.abandon());
        (all.process, all.stranded) = (process, all.lent > 0);
    }
    all
}

/// One store's share of the connections.
#[derive(Debug)]
pub(super) struct Pool(u64);

/// Counts a connection as lent, also through a panic.
struct Loan;

impl Drop for Loan {
    fn drop(&mut self) {
        connections().lent -= 1;
    }
}

impl Pool {
    pub fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }

    pub fn with<T>(
        &self,
        file: &File,
        work: impl FnOnce(&Database) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let (loan, idle) = self.borrow()?;
        let database = match idle.filter(|database| database.is_at(&file.path)) {
            Some(database) => database,
            None => Database::open(file)?,
        };
        let result = work(&database);
        // After a real failure, the next call starts from a fresh look at the file.
        if result.as_ref().err().is_none_or(Fault::is_busy) && database.connection().is_autocommit()
        {
            let mut all = connections();
            if all.idle.iter().filter(|(pool, _)| *pool == self.0).count() < MAX_IDLE_PER_STORE {
                all.idle.push((self.0, database));
                all.lent -= 1;
                std::mem::forget(loan);
            }
        }
        result
    }

    fn borrow(&self) -> Result<(Loan, Option<Database>), Fault> {
        let mut all = connections();
        if all.stranded {
            return Err(Fault::other(
                "this process was forked while another thread was using SQLite, so it cannot lock \
                 the file (fork before starting threads, or spawn the process instead)",
            ));
        }
        all.lent += 1;
        let idle = all.idle.iter().rposition(|(pool, _)| *pool == self.0);
        Ok((Loan, idle.map(|index| all.idle.remove(index).1)))
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // The last close writes to the disk, which other stores need not wait for.
        while let Ok((_loan, Some(database))) = self.borrow() {
            drop(database);
        }
    }
}
