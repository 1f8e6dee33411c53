//! The stored format: its version, the stored form of each type, and what lets releases share it.
//!
//! The version changes only to lock older releases out, which an addition does not need: a reader
//! keeps the fields and records that it does not know. So a new field has a default, a new kind of
//! record has a first byte of its own, and nothing that is stored changes its meaning or its type.

mod notice;
pub(crate) mod stored;
mod unknown;

pub(crate) use notice::announce_upgrade;
pub use notice::on_upgrade;
pub(crate) use unknown::Unknown;

/// The version that this release writes. `transact.lua` has it too.
pub(crate) const VERSION: i64 = 2;
/// The version of release 0.1, which this release reads, and upgrades when it first writes.
pub(crate) const FIRST_VERSION: i64 = 1;
