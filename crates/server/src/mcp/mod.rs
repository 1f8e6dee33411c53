//! `drift-guard mcp`: an agent's tools to send mail, on stdin and stdout.

mod error;
mod lines;
mod outbox;
mod reading;
mod sending;
mod server;
mod transport;
mod waiting;

use std::fmt::Display;

use drift_guard_host::{Error, Mailboxes, Result};
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

use self::outbox::Outbox;
use crate::notes::Notes;

/// Serves one client until it leaves. `given_name` is the agent's, if its user chose one.
pub fn run(mailboxes: Mailboxes, given_name: Option<String>, notes: Notes) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(failed)?;
    let outbox = Outbox::new(notes);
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

fn failed(error: impl Display) -> Error {
    Error::Io(format!("the MCP server stopped: {error}"))
}
