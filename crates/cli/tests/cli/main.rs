//! The built command, run as a user runs it.
#![cfg(unix)]

mod advice;
mod amend;
mod ask;
mod attach;
mod backup;
mod broadcast;
mod compare;
mod config;
mod damage;
mod docs;
mod doctor;
mod eval;
mod failures;
mod hook;
mod hook_attachments;
mod hook_evidence;
mod hook_names;
mod hook_notices;
mod hook_plugins;
mod hook_questions;
mod hook_subagents;
mod hook_waking;
mod http;
mod inject;
mod install;
mod install_team;
mod jsonl;
mod log;
mod many_mailboxes;
mod mcp;
mod mcp_conversations;
mod output;
mod prune;
mod pty;
#[cfg(feature = "redis-tests")]
mod restart;
mod sandbox;
mod send;
#[cfg(all(feature = "redis-tests", feature = "postgres-tests"))]
mod servers;
mod stand_in;
mod status;
mod terminal;
mod undeliverable;
mod watch;
