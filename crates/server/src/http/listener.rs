//! Accepting connections until a signal, and then finishing what is under way.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use axum::Router;
use drift_guard_host::{Error, Result};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::connection::Connection;
use super::limits::Limits;
use super::problem::{Code, Problem};
use super::tls;
use crate::notes::Notes;

/// So many more connections are told that there are too many. Any others are just closed.
const TURNED_AWAY_AT_ONCE: usize = 64;
const BACKLOG: u32 = 4096;
/// For the store to hear of the last answers.
const LAST_REPORTS: Duration = Duration::from_secs(10);

/// Where a server listens.
pub struct Listener {
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
}

impl Listener {
    /// `address` is `HOST:PORT`, or a port of loopback. `tls` is a certificate's file and its key's.
    pub fn new(address: &str, tls: Option<(&Path, &Path)>) -> Result<Self> {
        let found = match address.parse::<u16>() {
            Ok(port) => ("127.0.0.1", port).to_socket_addrs(),
            Err(_) => address.to_socket_addrs(),
        };
        let first = found.and_then(|mut it| it.next().ok_or(io::ErrorKind::NotFound.into()));
        let address = first.map_err(|error| {
            Error::Invalid(format!(
                "cannot listen on {address:?}: {error} (write it as 127.0.0.1:8080)"
            ))
        })?;
        Ok(Self { address, tls: tls.map(|(cert, key)| tls::acceptor(cert, key)).transpose()? })
    }

    pub(crate) fn is_loopback(&self) -> bool {
        self.address.ip().is_loopback()
    }

    /// Serves what `app` makes. That is given a token which is cancelled when the server is to stop.
    pub(crate) fn run(
        self,
        limits: Limits,
        notes: &Notes,
        app: impl FnOnce(CancellationToken) -> Router,
    ) -> Result<()> {
        allow_many_files();
        let runtime = tokio::runtime::Runtime::new().map_err(|it| Error::Io(it.to_string()))?;
        let stopping = CancellationToken::new();
        let served = runtime
            .block_on(async { self.serve(limits, notes, app(stopping.clone()), stopping).await });
        runtime.shutdown_timeout(LAST_REPORTS);
        served.map_err(|error| {
            Error::Io(format!(
                "cannot listen on {}: {error} (choose another with --listen)",
                self.address
            ))
        })
    }

    async fn serve(
        &self,
        limits: Limits,
        notes: &Notes,
        app: Router,
        stopping: CancellationToken,
    ) -> io::Result<()> {
        let (socket, mut signal) = (self.bind()?, signals()?);
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        notes.say(format_args!("listening on {scheme}://{}", socket.local_addr()?));
        if self.tls.is_none() && !self.is_loopback() {
            notes.say("without --tls-cert, tokens and mail cross the network in the clear");
        }
        let most = limits.connections;
        let problem = format!("the server has its limit of {most} connections");
        let problem = Problem::new(Code::TooManyConnections, problem);
        let refusal = Router::new().fallback(async move || problem);
        let [room, waiting_room] =
            [most, TURNED_AWAY_AT_ONCE].map(|it| Arc::new(Semaphore::new(it)));
        let connections = TaskTracker::new();
        loop {
            let accepted = tokio::select! {
                () = signal() => break,
                accepted = socket.accept() => accepted,
            };
            let stream = match accepted {
                Ok((stream, _)) => stream,
                Err(error) => {
                    notes.say(format_args!("cannot accept a connection: {error}"));
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    continue;
                }
            };
            let admitted = room.clone().try_acquire_owned().map(|it| (it, app.clone(), true));
            let admitted = admitted.or_else(|_| {
                waiting_room.clone().try_acquire_owned().map(|it| (it, refusal.clone(), false))
            });
            let Ok((place, app, keep_alive)) = admitted else { continue };
            let (tls, stopping) = (self.tls.clone(), stopping.clone());
            let connection = Connection { app, limits, keep_alive, stopping };
            connections.spawn(async move {
                connection.serve(stream, tls).await;
                drop(place);
            });
        }
        drop(socket);
        stopping.cancel();
        connections.close();
        notes.say("stopping once the requests under way are done (signal again to stop now)");
        tokio::select! {
            () = connections.wait() => {}
            () = signal() => {}
        }
        Ok(())
    }

    fn bind(&self) -> io::Result<TcpListener> {
        let socket =
            if self.address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(self.address)?;
        socket.listen(BACKLOG)
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Listener").field(&self.address).finish()
    }
}

/// Each call returns at the next request to stop.
fn signals() -> io::Result<impl AsyncFnMut()> {
    #[cfg(unix)]
    let [mut first, mut second] = {
        use tokio::signal::unix::{SignalKind, signal};
        [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]
    };
    #[cfg(windows)]
    let (mut first, mut second) =
        (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_break()?);
    Ok(async move || {
        tokio::select! {
            _ = first.recv() => {}
            _ = second.recv() => {}
        }
    })
}

/// The usual soft limit of 1,024 is less than the connections need.
fn allow_many_files() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let limit = getrlimit(Resource::Nofile);
        // If it stays low, `accept` fails and says so.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    }
}
