//! Stdin and stdout, where the [`Outbox`] hears of each response and each call.

use std::io;

use rmcp::RoleServer;
use rmcp::model::{ClientNotification, ClientRequest, ErrorData, JsonRpcMessage};
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{DuplexStream, Stdout};
use tokio::sync::mpsc::Receiver;

use super::lines;
use super::outbox::Outbox;

pub struct Stdio {
    lines: AsyncRwTransport<RoleServer, DuplexStream, Stdout>,
    problems: Receiver<String>,
    outbox: Outbox,
}

pub fn stdio(outbox: Outbox) -> Stdio {
    let (json, problems) = lines::sorted();
    Stdio { lines: AsyncRwTransport::new_server(json, tokio::io::stdout()), problems, outbox }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let call = match &message {
            JsonRpcMessage::Response(response) => Some(response.id.clone()),
            _ => None,
        };
        // Before the write: the next call can arrive before the write is known to have ended.
        call.iter().for_each(|call| self.outbox.response_leaves(call));
        let (written, outbox) = (self.lines.send(message), self.outbox.clone());
        async move {
            let written = written.await;
            let tell =
                if written.is_ok() { Outbox::response_written } else { Outbox::response_failed };
            call.iter().for_each(|call| tell(&outbox, call));
            written
        }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        let message = loop {
            tokio::select! {
                biased;
                Some(problem) = self.problems.recv() => {
                    let error = TxJsonRpcMessage::<RoleServer>::error(ErrorData::parse_error(problem, None), None);
                    // On a task of its own, since this call may be dropped halfway.
                    let _ = tokio::spawn(self.lines.send(error)).await;
                }
                message = self.lines.receive() => break message?,
            }
        };
        match &message {
            JsonRpcMessage::Request(request) => {
                if let ClientRequest::CallToolRequest(_) = request.request {
                    self.outbox.model_called_again();
                }
            }
            JsonRpcMessage::Notification(notice) => {
                if let ClientNotification::CancelledNotification(cancelled) = &notice.notification
                    && let Some(call) = &cancelled.params.request_id
                {
                    self.outbox.cancelled(call);
                }
            }
            _ => {}
        }
        Some(message)
    }

    async fn close(&mut self) -> io::Result<()> {
        self.lines.close().await
    }
}
