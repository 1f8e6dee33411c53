//! One connection. The calling thread drives it, and the runtime's thread only says when its socket
//! is ready.

use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use drift_guard_core::StoreError;
use drift_guard_core::store::StoreResult;
use tokio::runtime::Runtime;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{AsyncMessage, Client, Config, Error, Row, Socket, config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::block::block_on;
use super::error::{CallError, CallResult, cannot_connect, describe, down, is_tls_failure};
use super::tls;
use crate::location::{Database, SslMode};

pub(super) type Parameters<'a> = [(&'a (dyn ToSql + Sync), Type)];
type Stream = <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream;

/// The library checks libpq's options. Its errors name an option, and never quote a value.
pub(super) fn configure(database: &Database) -> Result<Config, String> {
    let quoted = database.options.iter().map(|(name, value)| {
        format!("{name}='{}' ", value.replace('\\', "\\\\").replace('\'', "\\'"))
    });
    let mut config: Config = String::from_iter(quoted).parse().map_err(|error| describe(&error))?;
    config.ssl_mode(match database.ssl_mode {
        SslMode::Disable => config::SslMode::Disable,
        SslMode::Prefer => config::SslMode::Prefer,
        SslMode::Require | SslMode::VerifyFull => config::SslMode::Require,
    });
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(database.timeout);
    }
    Ok(config)
}

pub(super) struct Connection {
    /// `None` only while this is dropped.
    client: Option<Client>,
    socket: Messages,
    timeout: Duration,
    /// Whether it must not be used again.
    is_spoiled: bool,
    pub in_transaction: bool,
}

struct Messages {
    stream: tokio_postgres::Connection<Socket, Stream>,
    was_notified: bool,
    /// Why it ended, if it has.
    end: Option<String>,
}

impl Messages {
    /// Sends and receives whatever can be without waiting.
    fn exchange(&mut self, context: &mut Context<'_>) {
        while self.end.is_none() {
            match self.stream.poll_message(context) {
                Poll::Pending => return,
                Poll::Ready(Some(Ok(AsyncMessage::Notification(_)))) => self.was_notified = true,
                Poll::Ready(Some(Ok(_))) => {}
                Poll::Ready(Some(Err(error))) => self.end = Some(describe(&error)),
                Poll::Ready(None) => self.end = Some("it was closed".into()),
            }
        }
    }
}

impl Connection {
    pub fn open(runtime: &Runtime, database: &Database, config: &Config) -> StoreResult<Self> {
        let tls = tls::connector(database.ssl_mode, &database.tls).map_err(StoreError::new)?;
        let each_host = config.get_connect_timeout().copied().unwrap_or(database.timeout);
        let timeout = each_host.saturating_mul(config.get_hosts().len().max(1) as u32);
        let (mut config, may_be_plain) = (config.clone(), database.ssl_mode == SslMode::Prefer);
        let mut task = runtime.spawn(async move {
            match config.connect(tls.clone()).await {
                Err(error) if may_be_plain && is_tls_failure(&error) => {
                    config.ssl_mode(config::SslMode::Disable).connect(tls).await
                }
                connected => connected,
            }
        });
        let Some(connected) = block_on(timeout, &mut task) else {
            task.abort();
            return Err(down(format!("the server did not answer within {timeout:?}")));
        };
        let (client, stream) =
            connected.map_err(StoreError::new)?.map_err(|error| cannot_connect(&error))?;
        Ok(Self {
            client: Some(client),
            socket: Messages { stream, was_notified: false, end: None },
            timeout: database.timeout,
            is_spoiled: false,
            in_transaction: false,
        })
    }

    /// False once it has failed, or the server has closed it.
    pub fn is_sound(&mut self) -> bool {
        self.wait_until(Duration::ZERO, |_| true);
        !self.is_spoiled && self.socket.end.is_none()
    }

    /// One round trip. The statement is unnamed, so it leaves nothing behind on a pooled server.
    pub fn query(&mut self, sql: &str, parameters: &Parameters<'_>) -> CallResult<Vec<Row>> {
        self.call(async |client| client.query_typed(sql, parameters).await)
    }

    pub fn execute(&mut self, sql: &str) -> CallResult<()> {
        self.call(async |client| client.batch_execute(sql).await)
    }

    pub fn call<T>(
        &mut self,
        request: impl AsyncFnOnce(&Client) -> Result<T, Error>,
    ) -> CallResult<T> {
        let Self { client, socket, timeout, .. } = self;
        let mut reply = pin!(request(client.as_ref().expect("it is not being dropped")));
        let exchange = poll_fn(|context| {
            // The first poll queues the request, and the second sees a reply that has just come.
            if let Poll::Ready(reply) = reply.as_mut().poll(context) {
                return Poll::Ready(reply.map_err(CallError::from));
            }
            socket.exchange(context);
            match (reply.as_mut().poll(context), &socket.end) {
                (Poll::Ready(reply), _) => Poll::Ready(reply.map_err(CallError::from)),
                (Poll::Pending, Some(cause)) => Poll::Ready(Err(CallError::Dropped(cause.clone()))),
                (Poll::Pending, None) => Poll::Pending,
            }
        });
        let result = block_on(*timeout, exchange).unwrap_or(Err(CallError::Silent(*timeout)));
        self.is_spoiled |= result.as_ref().is_err_and(CallError::spoils_connection);
        result
    }

    /// Whether a notification has come since the last call, or comes within `timeout`.
    pub fn take_notification(&mut self, timeout: Duration) -> bool {
        self.wait_until(timeout, |socket| socket.was_notified || socket.end.is_some());
        std::mem::take(&mut self.socket.was_notified)
    }

    fn wait_until(&mut self, timeout: Duration, is_over: impl Fn(&Messages) -> bool) {
        let over = poll_fn(|context| {
            self.socket.exchange(context);
            if is_over(&self.socket) { Poll::Ready(()) } else { Poll::Pending }
        });
        block_on(timeout, over);
    }
}

impl Drop for Connection {
    /// Says goodbye if that takes no waiting, so that the server does not log a lost client.
    fn drop(&mut self) {
        self.client = None;
        self.socket.exchange(&mut Context::from_waker(Waker::noop()));
    }
}
