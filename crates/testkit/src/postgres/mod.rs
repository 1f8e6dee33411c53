//! A real Postgres server, and a real PgBouncer, on free loopback ports.

mod bouncer;
mod client;
mod program;
mod server;

pub use bouncer::PgBouncer;
pub use client::PostgresClient;
pub use server::PostgresServer;
