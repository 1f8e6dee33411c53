//! Stdin and stdout, where a batch is committed once the response that holds it has been written.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use drift_guard_core::Batch;
use rmcp::RoleServer;
use rmcp::model::{ClientNotification, JsonRpcMessage, RequestId};
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{Stdin, Stdout};

use crate::output;

/// The batches whose responses are on their way out.
#[derive(Clone, Debug, Default)]
pub struct Outbox(Arc<Mutex<HashMap<RequestId, Batch>>>);

impl Outbox {
    pub fn commit_after_response(&self, request: RequestId, batch: Batch) {
        self.batches().insert(request, batch);
    }

    fn batches(&self) -> MutexGuard<'_, HashMap<RequestId, Batch>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Stdio {
    lines: AsyncRwTransport<RoleServer, Stdin, Stdout>,
    outbox: Outbox,
}

pub fn stdio() -> (Stdio, Outbox) {
    let lines = AsyncRwTransport::new_server(tokio::io::stdin(), tokio::io::stdout());
    let outbox = Outbox::default();
    (Stdio { lines, outbox: outbox.clone() }, outbox)
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let batch = match &message {
            JsonRpcMessage::Response(response) => self.outbox.batches().remove(&response.id),
            _ => None,
        };
        let written = self.lines.send(message);
        async move {
            written.await?;
            // Not handed to another thread: the client's next call must find it delivered.
            if let Some(Err(error)) = batch.map(Batch::commit) {
                output::note(format_args!("mail was handed over, but may come again: {error}"));
            }
            Ok(())
        }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        let message = self.lines.receive().await?;
        if let JsonRpcMessage::Notification(notice) = &message
            && let ClientNotification::CancelledNotification(cancelled) = &notice.notification
            && let Some(request) = &cancelled.params.request_id
        {
            // No response will be written, so its mail returns.
            self.outbox.batches().remove(request);
        }
        Some(message)
    }

    async fn close(&mut self) -> io::Result<()> {
        self.lines.close().await
    }
}
