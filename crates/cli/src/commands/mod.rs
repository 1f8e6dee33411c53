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

// Deferred, since a hook runs after every tool call and needs the flags of only one.
#[derive(Debug, Subcommand)]
#[command(defer = true)]
enum Command {
    /// Show what mail costs a scripted agent under interrupt, queue, Hermes steer and drift-guard
    Compare(compare::Args),
    /// Measure how far mail derails a real model, under each way of delivering it
    Eval(eval::Args),
    /// Queue a message for an agent's next boundary
    Send(send::Args),
    /// Ask an agent a question, and wait for its answer
    Ask(ask::Args),
    /// Answer a message of an agent's mailbox
    Reply(reply::Args),
    /// Send one message to many agents
    Broadcast(broadcast::Args),
    /// Take back a message that is still pending
    Cancel(amend::Cancel),
    /// Change the text of a message that is still pending
    Edit(amend::Edit),
    /// Show who said what to whom, and what became of it
    Log(log::Args),
    /// Show one message in full, with its attachments
    Show(show::Args),
    /// Put an agent's mail into a model request
    Inject(inject::Args),
    /// Show mailboxes, list their mail, or empty one
    Status(status::Args),
    /// Show the agents and their mail, live
    Watch(watch::Args),
    /// Return once an agent has mail
    Wait(wait::Args),
    /// Copy a SQLite store to a file
    Backup(backup::Args),
    /// Replace a SQLite store with a backup
    Restore(restore::Args),
    /// Remove the mailboxes that are empty and idle
    Prune(prune::Args),
    /// Connect coding agents to their mail
    Install(install::Args),
    /// Find out why mail does not reach a coding agent
    Doctor(doctor::Args),
    /// Answer one event of a coding agent with its mail
    Hook(hook::Args),
    /// Let an agent send mail: an MCP server on stdin and stdout
    Mcp(mcp::Args),
    /// Give any agent its mail, from in front of its model's API
    Proxy(proxy::Args),
    /// Take mail over HTTP, from senders with tokens
    Serve(serve::Args),
    /// Add, list or revoke the tokens of `serve` and `proxy`
    Token(token::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
}

impl Cli {
    /// `program` is how the command was called.
    pub fn run(self, program: &Path) -> Result {
        drift_guard_host::wording::advice::set_store(self.globals.store.as_deref());
        // The mailboxes of those two are simulated, so a warning is not about the user's setup.
        if !matches!(self.command, Command::Compare(_) | Command::Eval(_)) {
            drift_guard_core::on_warning(|warning| crate::output::note(warning));
        }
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
