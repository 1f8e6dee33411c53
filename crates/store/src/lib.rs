//! Mailboxes shared between processes, in a SQLite file or on a Redis server.
//!
//! The one design choice is that a database only keeps ordered records. One layer turns those into
//! the look-ups that the core's rules ask for, so both stores hold the same data and neither knows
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

// The shared layer serves both stores; with one of them left out, parts of it have no caller.
#![cfg_attr(not(all(feature = "sqlite", feature = "redis")), allow(dead_code, unused_imports))]

mod failure;
mod format;
mod ledger;
mod location;
#[cfg(feature = "redis")]
mod redis;
#[cfg(any(feature = "postgres", feature = "redis"))]
mod snapshot;
#[cfg(feature = "sqlite")]
mod sqlite;

use std::ffi::OsStr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use drift_guard_core::store::Store;
pub use drift_guard_system::{Config, ConfigError, redact};
#[doc(hidden)]
pub use format::on_upgrade;
use location::Location;
pub use location::{LocationError, STORE_VARIABLE, absolute, default_location};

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
///
/// This does no I/O, so an error here always means that the location is malformed. A store that is
/// down or damaged fails the mailbox's calls with [`drift_guard_core::Error::Store`], and is tried
/// afresh by each call.
pub fn open(location: impl AsRef<OsStr>) -> Result<Arc<dyn Store>, LocationError> {
    let location = location.as_ref();
    match Location::parse(location)? {
        #[cfg(feature = "sqlite")]
        Location::Sqlite(file) => Ok(Arc::new(sqlite::Sqlite::new(file))),
        #[cfg(feature = "redis")]
        Location::Redis(server) => Ok(Arc::new(redis::Redis::new(server))),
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
