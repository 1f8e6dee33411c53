//! The servers: the HTTP API for senders, the proxy in front of a model, and MCP for agents.
//!
//! This crate's Rust API is outside the public contract. Its routes and tools are inside it.

pub mod api;
mod http;
pub mod mcp;
mod notes;
pub mod proxy;
pub mod tokens;

pub use http::{Limits, Listener};
pub use notes::Notes;

/// A panic in one request must not take the others with it.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
