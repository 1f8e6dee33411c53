//! The two HTTP servers: the API for senders, and the proxy in front of a model.
//!
//! This crate's Rust API is outside the public contract. Its routes are inside it.

pub mod amendment;
pub mod api;
mod http;
pub mod proxy;
pub mod tokens;

pub use http::{Limits, Listener, Notes};

/// A panic in one request must not take the others with it.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
