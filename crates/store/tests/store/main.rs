//! The stores, tested through the mailbox.

#![cfg(unix)]

mod child;
mod every_store;
mod fixture;
mod locations;
mod place;
#[cfg(feature = "redis-tests")]
mod redis;
mod soak;
mod sqlite;
