//! The servers: the HTTP API for senders, the proxy in front of a model, and MCP for agents.
//!
//! This crate's Rust API is outside the public contract. Its routes and tools are inside it.

pub mod api;
mod http;
mod locking;
pub mod mcp;
mod notes;
pub mod proxy;
pub mod tokens;

pub use http::{Limits, Listener};
pub use notes::Notes;
