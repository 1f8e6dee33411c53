//! The flags that `serve` and `proxy` share.

use std::path::PathBuf;
use std::time::Duration;

use drift_guard_core::words::{parse_bytes, parse_duration};
use drift_guard_server::{Limits, Listener, Notes};

use crate::{Result, output};

// Each command gives the defaults. A doc comment here would replace its summary in `--help`.
#[derive(Debug, clap::Args)]
pub struct Listening {
    /// Where to listen; port 0 picks a free one
    #[arg(long, value_name = "HOST:PORT", required = false)]
    listen: String,

    /// Serve HTTPS, with the certificate chain in this PEM file
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The PEM file with that certificate's private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// The most connections at once
    #[arg(long, value_name = "N", required = false, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    max_connections: u32,

    /// The largest request body
    #[arg(long, value_name = "SIZE", required = false, value_parser = parse_bytes)]
    max_body: usize,

    /// Drop a client that takes this long over its headers, or stalls for this long
    #[arg(long, value_name = "DURATION", required = false, value_parser = parse_timeout)]
    client_timeout: Duration,
}

impl Listening {
    pub fn listener(&self) -> Result<Listener> {
        Ok(Listener::new(&self.listen, self.tls_cert.as_deref().zip(self.tls_key.as_deref()))?)
    }

    pub fn limits(&self) -> Limits {
        let connections = self.max_connections as usize;
        Limits { connections, body_bytes: self.max_body, client_timeout: self.client_timeout }
    }
}

pub fn notes() -> Notes {
    Notes::new(|note| output::note(note))
}

fn parse_timeout(text: &str) -> Result<Duration, String> {
    let allowed = Duration::from_millis(1)..=Duration::from_secs(86_400);
    Some(parse_duration(text)?)
        .filter(|it| allowed.contains(it))
        .ok_or("it must be 1ms to 1d".into())
}
