//! Which mailbox is a coding agent's.
//!
//! An agent wants the name that it was given, or else its project directory's. A directory keeps its
//! name, so a second one that is called `shop` gets `pay/shop`. The agent holds the first of `NAME`,
//! `NAME/2`, `NAME/3`... that no live agent held when it came, and keeps that one.
//!
//! A running subagent is `NAME:ID`.

mod caller;
mod codex;
mod forward;
mod held;
mod mcp_call;
mod names;
mod shell;
mod subagents;
mod user;

pub use caller::Caller;
pub use drift_guard_system::name_of_directory;
pub use forward::forward;
pub use held::Held;
pub use subagents::Subagents;
pub use user::{name_from_environment, own_name};
