//! The subcommands, one to a file.

mod amend;
mod ask;
mod backup;
mod broadcast;
mod compare;
mod completions;
mod doctor;
mod eval;
mod hook;
mod inject;
mod install;
mod log;
mod mcp;
mod proxy;
mod prune;
mod reply;
mod restore;
mod send;
mod serve;
mod show;
mod status;
mod token;
mod wait;
mod watch;

use std::path::Path;

use clap::{CommandFactory, Parser, Subcommand};

use crate::Result;
use crate::globals::Globals;
pub use hook::HOOK_FAILURE_CODE;

const EXAMPLES: &str = "\
Examples:
  drift-guard compare
  drift-guard send coder 'use the staging db'
  drift-guard inject coder request.json > request-with-mail.json
  drift-guard status

Exit codes: 0 done, 1 failed, 2 bad usage or input, 3 refused by policy.";

/// Mail for running LLM agents, delivered inside the request that they were about to send anyway.
#[derive(Debug, Parser)]
#[command(name = "drift-guard", bin_name = "drift-guard", version, max_term_width = 100, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    globals: Globals,
}

#[derive(Debug, Subcommand)]
enum Command {
    Compare(compare::Args),
    Eval(eval::Args),
    Send(send::Args),
    Ask(ask::Args),
    Reply(reply::Args),
    Broadcast(broadcast::Args),
    Cancel(amend::Cancel),
    Edit(amend::Edit),
    Log(log::Args),
    Show(show::Args),
    Inject(inject::Args),
    Status(status::Args),
    Watch(watch::Args),
    Wait(wait::Args),
    Backup(backup::Args),
    Restore(restore::Args),
    Prune(prune::Args),
    Install(install::Args),
    Doctor(doctor::Args),
    Hook(hook::Args),
    Mcp(mcp::Args),
    Proxy(proxy::Args),
    Serve(serve::Args),
    Token(token::Args),
    Completions(completions::Args),
}

impl Cli {
    /// `program` is how the command was called.
    pub fn run(self, program: &Path) -> Result {
        drift_guard_host::wording::advice::set_store(self.globals.store.as_deref());
        let result = match self.command {
            Command::Compare(args) => args.run(&self.globals),
            Command::Eval(args) => args.run(),
            Command::Send(args) => args.run(&self.globals),
            Command::Ask(args) => args.run(&self.globals),
            Command::Reply(args) => args.run(&self.globals),
            Command::Broadcast(args) => args.run(&self.globals),
            Command::Cancel(args) => args.run(&self.globals),
            Command::Edit(args) => args.run(&self.globals),
            Command::Log(args) => args.run(&self.globals),
            Command::Show(args) => args.run(&self.globals),
            Command::Inject(args) => args.run(&self.globals),
            Command::Status(args) => args.run(&self.globals),
            Command::Watch(args) => args.run(&self.globals),
            Command::Wait(args) => args.run(&self.globals),
            Command::Backup(args) => args.run(&self.globals),
            Command::Restore(args) => args.run(&self.globals),
            Command::Prune(args) => args.run(&self.globals),
            Command::Install(args) => args.run(&self.globals, program),
            Command::Doctor(args) => args.run(&self.globals, program),
            Command::Hook(args) => args.run(&self.globals, program),
            Command::Mcp(args) => args.run(&self.globals),
            Command::Proxy(args) => args.run(&self.globals),
            Command::Serve(args) => args.run(&self.globals),
            Command::Token(args) => args.run(&self.globals),
            Command::Completions(args) => args.run(Self::command()),
        };
        result.map_err(|error| crate::sandbox::advise(error, &self.globals))
    }
}
