//! What both servers share: connections, their limits, and errors as JSON.

mod body;
mod browser;
mod connection;
mod limits;
mod listener;
mod problem;
mod tls;

pub(crate) use body::{Collected, collect};
pub(crate) use browser::{refuse_other_hosts, refuse_pages};
pub use limits::Limits;
pub use listener::Listener;
pub(crate) use problem::{Code, Problem, Result, blocking};
