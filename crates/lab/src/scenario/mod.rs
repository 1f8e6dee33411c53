//! What an agent does, and when mail reaches it.

mod builder;
mod built_in;
mod file;
mod script;
mod trace;

pub(crate) use builder::{MAX_STEPS, check_step_duration};
pub(crate) use script::RESULT_START;
pub use script::{Arrival, Scenario, Step};
