//! `serve`, `proxy` and `token`, over real sockets on loopback.

mod limits;
mod proxy_mail;
mod proxy_relay;
mod serve;
mod server;
#[cfg(all(feature = "redis-tests", feature = "postgres-tests"))]
mod shared_stores;
mod tokens;
mod upstream;
