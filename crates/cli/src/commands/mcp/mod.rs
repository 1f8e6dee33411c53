//! `drift-guard mcp`.

mod lines;
mod outbox;
mod reading;
mod sending;
mod server;
mod transport;
mod waiting;

use std::fmt::Display;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

use self::outbox::Outbox;
use crate::coding_agent::NameFlag;
use crate::globals::Globals;
use crate::{Error, Result};

const NOTES: &str = "\
The agent starts this; `drift-guard install --mcp` sets that up.
Its tools are send, ask, reply, broadcast, cancel, edit, log, show, list_agents, wait_for_reply
and message_status.

Examples:
  claude mcp add drift-guard -- drift-guard mcp
  drift-guard mcp --agent reviewer";

/// Let an agent send mail: an MCP server on stdin and stdout
#[derive(Debug, clap::Args)]
#[command(after_help = NOTES)]
pub struct Args {
    #[command(flatten)]
    name: NameFlag,
}

impl Args {
    pub fn run(self, globals: &Globals) -> Result {
        let (mailboxes, given_name) = (self.name.mailboxes(globals, false)?, self.name.given());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(failed)?;
        let outbox = Outbox::default();
        let result = runtime.block_on(async {
            let server = server::Server::new(mailboxes, given_name, outbox.clone());
            match server.serve(transport::stdio(outbox.clone())).await {
                Ok(service) => service.waiting().await.map(drop).map_err(failed),
                Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
                Err(error) => Err(failed(error)),
            }
        });
        outbox.client_left();
        // A read of stdin cannot be cancelled, so it is not waited for.
        runtime.shutdown_timeout(std::time::Duration::from_secs(1));
        result
    }
}

fn failed(error: impl Display) -> Error {
    Error::Failed(format!("the MCP server stopped: {error}"))
}
