//! The built command, run as a user runs it.
#![cfg(unix)]

mod backup;
mod compare;
mod config;
mod damage;
mod docs;
mod eval;
mod failures;
mod hook;
mod hook_evidence;
mod inject;
mod install;
mod jsonl;
mod many_mailboxes;
mod mcp;
mod output;
mod prune;
#[cfg(feature = "redis-tests")]
mod restart;
mod sandbox;
mod send;
mod stand_in;
mod status;
mod terminal;
mod undeliverable;
