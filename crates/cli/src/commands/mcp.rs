//! `drift-guard mcp`

use drift_guard_server::mcp;

use crate::Result;
use crate::coding_agent::NameFlag;
use crate::globals::Globals;
use crate::listening::notes;

const NOTES: &str = "\
The agent starts this; `drift-guard install --mcp` sets that up.
Its tools are send, ask, reply, broadcast, cancel, edit, log, show, list_agents, wait_for_reply
and message_status.

Examples:
  claude mcp add drift-guard -- drift-guard mcp
  drift-guard mcp --agent reviewer";

#[derive(Debug, clap::Args)]
#[command(after_help = NOTES)]
pub struct Args {
    #[command(flatten)]
    name: NameFlag,
}

impl Args {
    pub fn run(self, globals: &Globals) -> Result {
        let (mailboxes, given_name) = (self.name.mailboxes(globals, false)?, self.name.given());
        Ok(mcp::run(mailboxes, given_name, notes())?)
    }
}
