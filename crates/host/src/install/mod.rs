//! Adding the hook and the MCP server to a coding agent's settings, and taking them out again.

mod change;
mod command;
pub(crate) mod file;
pub(crate) mod handlers;
pub(crate) mod invocation;
pub(crate) mod json;
mod merge;
pub mod plugins;
pub(crate) mod servers;
mod settings;
pub(crate) mod setup;

pub use change::Change;
pub use command::{command_line, current_directory, locate, shell_command, shortest_name};
pub use invocation::Invocation;
pub use settings::Installed;
pub use setup::{Scope, Setup};
