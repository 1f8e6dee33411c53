//! The `drift-guard` command.

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the command, and returns its exit code. The first argument is the program's name.
#[pyfunction]
pub(crate) fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| drift_guard::run(arguments))
}
