//! The names that the environment gives.

use std::env;

use crate::error::{Error, Result};

/// The name that the user gave to this agent: `DRIFT_GUARD_AGENT`.
pub fn name_from_environment() -> Option<String> {
    variable("DRIFT_GUARD_AGENT")
}

/// Who is running the command: `DRIFT_GUARD_AGENT`, else the login name.
pub fn own_name() -> Result<String> {
    name_from_environment()
        .or_else(|| ["LOGNAME", "USER"].into_iter().find_map(variable))
        .or_else(|| whoami::username().ok())
        .ok_or_else(|| Error::Invalid("this user has no login name (set DRIFT_GUARD_AGENT)".into()))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}
