//! The `drift-guard` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    drift_guard::run(std::env::args_os()).into()
}
