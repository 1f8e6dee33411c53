//! A Redis URL.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use drift_guard_system::may_hold_options;

use super::{decode, expand_home, options, parse_timeout};

const DEFAULT_PORT: u16 = 6379;

/// Not `Debug`, since it holds a password.
pub(crate) struct Server {
    /// The URL, redacted.
    pub shown: String,
    /// At least one. More only for a cluster.
    pub seeds: Vec<Address>,
    pub is_cluster: bool,
    pub username: Option<String>,
    pub password: Option<String>,
    pub database: u32,
    pub tls: Option<Tls>,
    /// How long to wait for a connection or a reply.
    pub timeout: Duration,
}

/// PEM files.
#[derive(Default)]
pub(crate) struct Tls {
    /// Replaces the system's roots.
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Address {
    pub host: String,
    pub port: u16,
}

impl Server {
    /// `rest` is what follows `://`. The last `@` ends the credentials, so that most passwords
    /// work without escapes.
    pub(super) fn from_url(scheme: &str, rest: &str, shown: String) -> Result<Self, String> {
        let (credentials, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        if may_hold_options(credentials) {
            return Err("write a ? in a password as %3F, and an @ in an option as %40".into());
        }
        // A lone word is a password, as it is to redis-cli.
        let (username, password) = credentials.split_once(':').unwrap_or(("", credentials));
        let given = |text: &str| (!text.is_empty()).then(|| decode(text)).transpose();
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, database) = rest.split_once('/').unwrap_or((rest, ""));
        let mut server = Self {
            shown,
            seeds: hosts.split(',').map(Address::from_url).collect::<Result<_, _>>()?,
            is_cluster: scheme.ends_with("+cluster"),
            username: given(username)?,
            password: given(password)?,
            database: match database.trim_end_matches('/') {
                "" => 0,
                number => number.parse().map_err(|_| "the database, after the /, is a number")?,
            },
            tls: scheme.starts_with("rediss").then(Tls::default),
            timeout: Duration::from_secs(2),
        };
        for (name, value) in options(query, &["timeout", "ca", "cert", "key"])? {
            let file = || Some(expand_home(value.as_ref()));
            match (name, &mut server.tls) {
                ("timeout", _) => server.timeout = parse_timeout(&value)?,
                (_, None) => return Err(format!("{name} is for TLS (start with rediss)")),
                ("ca", Some(tls)) => tls.ca = file(),
                ("cert", Some(tls)) => tls.cert = file(),
                (_, Some(tls)) => tls.key = file(),
            }
        }
        server.check().map(|()| server)
    }

    fn check(&self) -> Result<(), String> {
        let problem = if self.seeds.len() > 1 && !self.is_cluster {
            "several hosts make a cluster (start with redis+cluster:// or rediss+cluster://)"
        } else if self.is_cluster && self.database != 0 {
            "a cluster has only database 0"
        } else if self.tls.as_ref().is_some_and(|tls| tls.cert.is_some() != tls.key.is_some()) {
            "cert and key go together"
        } else {
            return Ok(());
        };
        Err(problem.into())
    }
}

impl Address {
    fn from_url(text: &str) -> Result<Self, String> {
        let (host, port) = match text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((host, port)) => (host, port.strip_prefix(':').unwrap_or(port)),
            None => text.split_once(':').unwrap_or((text, "")),
        };
        if host.is_empty() || !host.chars().all(|c| c.is_alphanumeric() || "-._:".contains(c)) {
            return Err("the host is missing or malformed (write redis://host:6379)".into());
        }
        let port = if port.is_empty() { Some(DEFAULT_PORT) } else { port.parse().ok() };
        let port = port.filter(|&port| port != 0).ok_or("the port is a number from 1 to 65535")?;
        Ok(Self { host: host.to_owned(), port })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}
