//! One client's connection, from its handshake to its close.

use std::future::poll_fn;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::limits::{BUFFER_BYTES, Limits};
use super::problem::{Code, Problem};

/// A close with unread bytes resets the connection, and the client may then miss our answer.
const LINGER: Duration = Duration::from_secs(1);

pub(super) struct Connection {
    pub app: Router,
    pub limits: Limits,
    pub keep_alive: bool,
    pub stopping: CancellationToken,
}

impl Connection {
    /// A client that fails is no news, so nothing is reported.
    pub async fn serve(self, stream: TcpStream, tls: Option<TlsAcceptor>) {
        let _ = stream.set_nodelay(true);
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(self.limits.client_timeout));
        let stream = Box::pin(stream);
        let Some(tls) = tls else { return self.speak(stream).await };
        // Boxed, so that a plain connection's task is not as large as this one.
        Box::pin(async move {
            if let Ok(Ok(stream)) = timeout(self.limits.client_timeout, tls.accept(stream)).await {
                self.speak(stream).await;
            }
        })
        .await;
    }

    async fn speak(self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let mut http = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(self.limits.client_timeout)
            .max_buf_size(BUFFER_BYTES)
            .keep_alive(self.keep_alive)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(self.app));
        let ended = tokio::select! {
            ended = poll_fn(|context| http.poll_without_shutdown(context)) => ended,
            () = self.stopping.cancelled() => {
                std::pin::Pin::new(&mut http).graceful_shutdown();
                poll_fn(|context| http.poll_without_shutdown(context)).await
            }
        };
        let parts = http.into_parts();
        let mut stream = parts.io.into_inner();
        let goodbye = async {
            // With nothing read, the connection was only idle.
            if ended.is_err_and(|error| error.is_timeout()) && !parts.read_buf.is_empty() {
                stream.write_all(slow_headers().as_bytes()).await?;
            }
            stream.shutdown().await?;
            tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
        };
        let _ = timeout(LINGER, goodbye).await;
    }
}

/// There is no request to answer, so hyper cannot write this.
fn slow_headers() -> String {
    let body = Problem::new(Code::TooSlow, "the headers came too slowly").body().to_string();
    format!(
        "HTTP/1.1 408 Request Timeout\r\ncontent-type: application/json\r\nconnection: close\r\n\
         content-length: {}\r\n\r\n{body}",
        body.len()
    )
}
