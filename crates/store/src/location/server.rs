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
    /// Or the path of a unix socket.
    pub host: String,
    /// 0 for a unix socket.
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
        let (seeds, database, known): (_, _, &[_]) = if scheme.ends_with("unix") {
            (vec![Address::of_socket(rest)?], "", &["timeout", "db"])
        } else {
            let (hosts, database) = rest.split_once('/').unwrap_or((rest, ""));
            let seeds = hosts.split(',').map(Address::from_url).collect::<Result<_, _>>()?;
            (seeds, database, &["timeout", "ca", "cert", "key"])
        };
        let mut server = Self {
            shown,
            seeds,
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
        for (name, value) in options(query, known)? {
            let file = || Some(expand_home(value.as_ref()));
            match (name, &mut server.tls) {
                ("timeout", _) => server.timeout = parse_timeout(&value)?,
                ("db", _) => server.database = value.parse().map_err(|_| "db is a number")?,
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
    pub fn is_socket(&self) -> bool {
        self.port == 0
    }

    fn of_socket(path: &str) -> Result<Self, String> {
        if !path.starts_with('/') {
            return Err("the socket's path is absolute (write redis+unix:///run/redis.sock, \
                        and an @ in the path as %40)"
                .into());
        }
        Ok(Self { host: decode(path)?, port: 0 })
    }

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
        match self.is_socket() {
            true => write!(f, "{}", self.host.escape_debug()),
            false => write!(f, "{}:{}", self.host, self.port),
        }
    }
}
