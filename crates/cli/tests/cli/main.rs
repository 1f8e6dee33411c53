//! The built command, run as a user runs it.
#![cfg(unix)]

mod compare;
mod config;
mod docs;
mod eval;
mod failures;
mod hook;
mod inject;
mod install;
mod jsonl;
mod output;
mod sandbox;
mod send;
mod status;
mod terminal;
mod undeliverable;
