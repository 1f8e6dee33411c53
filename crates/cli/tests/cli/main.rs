//! The built command, run as a user runs it.
#![cfg(unix)]

mod sandbox;
mod send;
