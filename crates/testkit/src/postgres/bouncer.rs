//! The pooler.

use std::process::Child;

use super::program::{Home, free_port};
use super::server::PostgresServer;

/// PgBouncer in transaction mode, with fewer server connections than one store opens. Dropping it
/// kills it.
#[derive(Debug)]
pub struct PgBouncer {
    /// The port that it serves.
    pub port: u16,
    home: Home,
    process: Child,
}

impl PgBouncer {
    /// It lets in the user `postgres`, with the password `hunter2`.
    pub fn before(server: &PostgresServer) -> Self {
        let home = Home::new();
        home.put("users", Some(b"\"postgres\" \"hunter2\"\n"));
        // Another process can get a port first.
        for _ in 0..10 {
            let port = free_port();
            let settings = format!(
                "[databases]\npostgres = host=127.0.0.1 port={}\n[pgbouncer]\n\
                 listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
                 auth_type = scram-sha-256\nauth_file = users\n\
                 pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n\
                 server_login_retry = 0.1\n",
                server.port
            );
            home.put("pgbouncer.ini", Some(settings.as_bytes()));
            if let Some(process) = home.start("pgbouncer", &["pgbouncer.ini"], "process up") {
                return Self { port, home, process };
            }
        }
        panic!("pgbouncer does not start:\n{}", home.log());
    }

    /// With a timeout that a loaded machine can meet.
    pub fn url(&self) -> String {
        format!("postgres://postgres:hunter2@127.0.0.1:{}/postgres?timeout=60s", self.port)
    }

    /// What it has logged.
    pub fn log(&self) -> String {
        self.home.log()
    }
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
