//! `drift-guard wait`

use std::time::Duration;

use drift_guard_core::Waited;
use drift_guard_core::words::{Span, parse_duration};

use crate::globals::Globals;
use crate::policy_flags::PolicyFlags;
use crate::{Error, Result};

const EXAMPLES: &str = "\
It takes nothing and prints nothing. Exit code 0: there is mail. 1: the time ran out, or the
mailbox is closed.

Examples:
  drift-guard wait coder --timeout 5m
  while drift-guard wait coder; do ./run-agent; done";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Whose mailbox to look at
    agent: String,

    /// Give up after this long; 0 looks once [default: no limit]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,

    #[command(flatten)]
    policy: PolicyFlags,
}

impl Args {
    pub fn run(self, globals: &Globals) -> Result {
        let Self { agent, timeout, policy } = self;
        match globals.mailbox(&agent, &policy)?.wait(timeout)? {
            Waited::Mail => Ok(()),
            Waited::Closed => Err(Error::Failed(format!("mailbox {agent:?} is closed and empty"))),
            _ => {
                let waited = Span(timeout.unwrap_or_default());
                Err(Error::Failed(format!("no mail for {agent:?} within {waited}")))
            }
        }
    }
}
