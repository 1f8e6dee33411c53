//! The stores, tested through the mailbox.

#![cfg(unix)]

mod child;
mod conversations;
mod every_store;
mod fixture;
mod fixture_readers;
mod fixture_settings;
mod fixture_talk;
mod later_release;
mod locations;
mod place;
#[cfg(feature = "postgres-tests")]
mod postgres;
mod records;
#[cfg(feature = "redis-tests")]
mod redis;
#[cfg(any(feature = "postgres-tests", feature = "redis-tests"))]
mod relay;
mod service;
mod soak;
mod sqlite;
mod sqlite_backup;
mod sqlite_feed;
