//! The subcommands, one to a file.

mod completions;

use clap::{Parser, Subcommand};

use crate::Result;

/// Mail for running LLM agents, delivered inside the request that they were about to send anyway.
#[derive(Debug, Parser)]
#[command(name = "drift-guard", bin_name = "drift-guard", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    Completions(completions::Args),
}

impl Cli {
    pub fn run(self) -> Result {
        match self.command {
            Command::Completions(args) => args.run(),
        }
    }
}
