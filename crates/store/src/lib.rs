//! Mailboxes shared between processes, in a SQLite file or on a Redis or Postgres server.
//!
//! The one design choice is that a database only keeps ordered records. One layer turns those into
//! the look-ups that the core's rules ask for, so all stores hold the same data and none knows
//! a policy.
//!
//! ```
//! use drift_guard_core::{Mailbox, Message};
//!
//! # let directory = tempfile::tempdir()?;
//! # let path = directory.path().join("mail.db");
//! let store = drift_guard_store::open(&path)?;
//! let mailbox = Mailbox::builder().store(store).open("coder")?;
//! mailbox.send(Message::new("pm", "use the staging db"))?;
//! assert_eq!(mailbox.pending()?, 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// The shared layer serves all stores; with one of them left out, parts of it have no caller.
#![cfg_attr(
    not(all(feature = "sqlite", feature = "redis", feature = "postgres")),
    allow(dead_code, unused_imports)
)]

mod failure;
mod format;
mod ledger;
mod location;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "redis")]
mod redis;
#[cfg(any(feature = "postgres", feature = "redis"))]
mod snapshot;
#[cfg(feature = "sqlite")]
mod sqlite;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

pub use drift_guard_core::store::Store;
pub use drift_guard_system::{Config, ConfigError, redact};
#[doc(hidden)]
pub use format::on_upgrade;
use location::Location;
pub use location::{LocationError, STORE_VARIABLE, absolute, default_location, usual_location};
#[cfg(feature = "sqlite")]
pub use sqlite::{BackupError, Contents, backup, restore};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/stores.md")]
struct StoresPage;

/// Opens the store at a path or URL.
///
/// | location | store |
/// |---|---|
/// | `mail.db`, `sqlite:///var/mail.db?sync=full` | a SQLite file, made on first use |
/// | `redis://:password@host:6379/0` | Redis or Valkey; `rediss://` for TLS |
/// | `redis+cluster://host1:6379,host2:6379` | a cluster; `rediss+cluster://` for TLS |
/// | `postgres://user:password@host:5432/database` | Postgres, with libpq's options |
///
/// This does no I/O, so an error here always means that the location is malformed. A store that is
/// down or damaged fails the mailbox's calls with [`drift_guard_core::Error::Store`], and is tried
/// afresh by each call.
///
/// Opening a location that this process has open gives the same store, so that any number of
/// mailboxes share a few connections and one listener.
pub fn open(location: impl AsRef<OsStr>) -> Result<Arc<dyn Store>, LocationError> {
    // With the file's path, since a relative one depends on the current directory.
    type Key = (OsString, Option<PathBuf>);
    static OPEN: Mutex<BTreeMap<Key, Weak<dyn Store>>> = Mutex::new(BTreeMap::new());

    let location = location.as_ref();
    let parsed = Location::parse(location)?;
    let file = if let Location::Sqlite(file) = &parsed { Some(file.path.clone()) } else { None };
    let (key, _no_fork) = ((location.to_owned(), file), drift_guard_core::fork::hold());
    let mut open = lock(&OPEN);
    if let Some(store) = open.get(&key).and_then(Weak::upgrade) {
        return Ok(store);
    }
    open.retain(|_, store| store.strong_count() > 0);
    make(location, parsed).inspect(|store| drop(open.insert(key, Arc::downgrade(store))))
}

fn make(location: &OsStr, parsed: Location) -> Result<Arc<dyn Store>, LocationError> {
    let reach = location::reach(location);
    match parsed {
        #[cfg(feature = "sqlite")]
        Location::Sqlite(file) => Ok(Arc::new(sqlite::Sqlite::new(file, reach))),
        #[cfg(feature = "redis")]
        Location::Redis(server) => Ok(Arc::new(redis::Redis::new(server, reach))),
        #[cfg(feature = "postgres")]
        Location::Postgres(database) => match postgres::Postgres::new(database, reach) {
            Ok(store) => Ok(Arc::new(store)),
            Err(problem) => Err(LocationError::new(location, problem)),
        },
        #[allow(unreachable_patterns, reason = "reached when a feature is off")]
        other => Err(LocationError::new(
            location,
            format!("this build lacks drift-guard-store's {:?} feature", other.feature()),
        )),
    }
}

/// No lock here guards anything that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
