//! Mailboxes in one SQLite file.

mod backup;
mod disk;
mod fault;
mod feed;
mod file;
mod labels;
mod pool;
mod schema;
mod seal;
mod store;
mod table;
mod tokens;
mod writes;

pub use backup::{BackupError, Contents, backup, restore};
pub(crate) use store::Sqlite;
