//! The `drift-guard` command: arguments and output only.
//!
//! This is a library so that the Python package can ship the command too. It has no public API;
//! to use mailboxes from Rust, depend on `drift-guard-core`.

mod coding_agent;
mod commands;
mod draft;
mod envelope;
mod error;
mod globals;
mod input;
mod listening;
mod output;
mod overview;
mod policy_flags;
mod report;
mod sandbox;
mod selection;
mod table;

use std::ffi::OsString;

use clap::Parser;

use commands::{Cli, HOOK_FAILURE_CODE};
use error::{Error, Result};

/// Runs the command and returns its exit code. The first argument is the program's name.
#[doc(hidden)]
pub fn run(args: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    let args: Vec<OsString> = args.into_iter().map(Into::into).collect();
    drift_guard_host::on_upgrade(|notice| output::note(notice));
    let result = match Cli::try_parse_from(&args) {
        Ok(cli) => cli.run(args[0].as_ref()),
        Err(stop) if stop.use_stderr() => Err(usage_error(&args, stop)),
        Err(help) => help.print().map_err(output::cannot_write),
    };
    let Err(error) = result else { return 0 };
    output::report(&error);
    if names_hook(&args) { HOOK_FAILURE_CODE } else { error.code() }
}

/// clap quotes the arguments, whole or in part, so it is shown them again without their passwords.
fn usage_error(args: &[OsString], original: clap::Error) -> Error {
    let masked = args.iter().map(|arg| drift_guard_host::mask_url(&arg.to_string_lossy()));
    Error::Arguments(Cli::try_parse_from(masked).err().unwrap_or(original))
}

/// Whether the subcommand is `hook`, even if the arguments do not parse.
fn names_hook(args: &[OsString]) -> bool {
    let command = <Cli as clap::CommandFactory>::command();
    let mut words = args.windows(2).filter(|pair| pair[0] != "--store" && pair[0] != "--config");
    words
        .find(|pair| command.find_subcommand(&pair[1]).is_some())
        .is_some_and(|pair| pair[1] == "hook")
}
