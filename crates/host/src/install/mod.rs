//! Adding the hook to a coding agent's settings, and taking it out again.

mod command;
mod file;
mod merge;
pub mod plugins;
mod settings;
mod setup;

pub use command::{
    absolute, command_line, current_directory, locate, shell_command, shortest_name, store_flag,
};
pub use settings::Change;
pub use setup::{Scope, Setup};
