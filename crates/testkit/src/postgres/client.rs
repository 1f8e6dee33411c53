//! A plain connection, for looking behind a store's back.

use std::future::poll_fn;
use std::path::Path;

use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio_postgres::{AsyncMessage, Client, Config, NoTls, SimpleQueryMessage};

/// A connection whose calls block.
#[derive(Debug)]
pub struct PostgresClient {
    client: Client,
    notifications: UnboundedReceiver<()>,
    runtime: Runtime,
}

impl PostgresClient {
    /// As the superuser. `host` is an address, or the directory of a socket file.
    pub(super) fn connect(host: impl AsRef<Path>, port: u16) -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let mut config = Config::new();
        config.host(host.as_ref().to_str().unwrap()).port(port).user("postgres");
        let (client, mut connection) = runtime.block_on(config.connect(NoTls)).unwrap();
        let (notify, notifications) = unbounded_channel();
        runtime.spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await
            {
                if let AsyncMessage::Notification(_) = message {
                    let _ = notify.send(());
                }
            }
        });
        Self { client, notifications, runtime }
    }

    /// Runs statements, and returns the first column of their rows.
    #[track_caller]
    pub fn run(&self, sql: &str) -> Vec<String> {
        let messages = self.call(async |client| client.simple_query(sql).await);
        let rows = messages.iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => Some(row.get(0).unwrap_or_default().to_owned()),
            _ => None,
        });
        rows.collect()
    }

    /// Makes any call of the driver.
    #[track_caller]
    pub fn call<T>(
        &self,
        call: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error>,
    ) -> T {
        self.runtime.block_on(call(&self.client)).unwrap()
    }

    /// Blocks until a channel that it listens on is notified.
    pub fn wait_for_notification(&mut self) {
        self.runtime.block_on(self.notifications.recv()).expect("the server is up");
    }
}
