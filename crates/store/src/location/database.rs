//! A Postgres URL, in libpq's form.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use drift_guard_system::may_hold_options;

use super::{Tls, decode, expand_home, options, parse_timeout};

/// Each option, and the variable that libpq reads when a URL leaves it out.
const OPTIONS: &[(&str, Option<&str>)] = &[
    ("schema", None),
    ("timeout", None),
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("port", Some("PGPORT")),
    ("user", Some("PGUSER")),
    ("password", Some("PGPASSWORD")),
    ("dbname", Some("PGDATABASE")),
    ("sslmode", Some("PGSSLMODE")),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslkey", Some("PGSSLKEY")),
    ("sslnegotiation", Some("PGSSLNEGOTIATION")),
    ("channel_binding", Some("PGCHANNELBINDING")),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("application_name", Some("PGAPPNAME")),
    ("options", Some("PGOPTIONS")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("load_balance_hosts", Some("PGLOADBALANCEHOSTS")),
    ("keepalives", None),
    ("keepalives_idle", None),
    ("keepalives_interval", None),
    ("keepalives_count", None),
    ("tcp_user_timeout", None),
    ("gssencmode", None),
    ("ssl", None),
];
/// What providers and other drivers add to a URL, and this store has no use for.
const IGNORED: &[&str] =
    &["pgbouncer", "connection_limit", "pool_timeout", "supa", "client_encoding", "sslsni"];

const DEFAULT_HOST: &str = match (cfg!(target_os = "linux"), cfg!(unix)) {
    (true, _) => "/var/run/postgresql",
    (_, true) => "/tmp",
    _ => "localhost",
};

type Options = BTreeMap<&'static str, String>;

/// Not `Debug`, since it holds a password.
pub(crate) struct Database {
    /// The URL, redacted.
    pub shown: String,
    /// The options that the driver reads by itself.
    pub options: Options,
    /// Holds nothing that needs an escape between quotes.
    pub schema: String,
    pub ssl_mode: SslMode,
    pub tls: Tls,
    /// How long to wait for a connection, a reply or a lock.
    pub timeout: Duration,
}

/// In each mode the server's issuer is checked if a root certificate is given, as libpq does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SslMode {
    Disable,
    Prefer,
    Require,
    VerifyFull,
}

impl Database {
    /// `rest` is what follows `://`.
    pub(super) fn from_url(rest: &str, shown: String) -> Result<Self, String> {
        let mut options = read_url(rest)?;
        for (name, variable) in OPTIONS {
            let value = variable.and_then(|variable| std::env::var(variable).ok());
            if let Some(value) = value.filter(|value| !value.is_empty()) {
                options.entry(name).or_insert(value);
            }
        }
        if !options.contains_key("hostaddr") {
            options.entry("host").or_insert_with(|| DEFAULT_HOST.into());
        } else if !options.contains_key("host") {
            // TLS needs a name.
            options.insert("host", options["hostaddr"].clone());
        }
        options.entry("application_name").or_insert_with(|| "drift-guard".into());
        check(&options)?;
        translate(&mut options)?;
        let schema = options.remove("schema").unwrap_or_else(|| "drift_guard".into());
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        if schema.len() > 63 || !schema.chars().all(is_plain) {
            return Err("schema is up to 63 ASCII letters, digits, _ and -".into());
        }
        let timeout = options.remove("timeout");
        let timeout = timeout.as_deref().map_or(Ok(Duration::from_secs(5)), parse_timeout)?;
        let (ssl_mode, tls) = take_tls(&mut options)?;
        Ok(Self { shown, options, schema, ssl_mode, tls, timeout })
    }
}

/// The last `@` ends the credentials, so that most passwords work without escapes.
fn read_url(rest: &str) -> Result<Options, String> {
    let (credentials, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
    if may_hold_options(credentials) {
        return Err("write a ? in a password as %3F, and an @ in an option as %40".into());
    }
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (addresses, dbname) = rest.split_once('/').unwrap_or((rest, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = addresses.split(',').map(split_address).unzip();
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let mut found = Options::new();
    let parts = [
        ("user", user),
        ("password", password),
        ("host", &hosts),
        ("port", &ports),
        ("dbname", dbname),
    ];
    for (name, value) in parts {
        found.insert(name, decode(value)?);
    }
    let known = OPTIONS.iter().map(|(name, _)| name).chain(IGNORED).copied();
    found.extend(options(query, &known.collect::<Vec<_>>())?);
    found.retain(|name, value| !value.is_empty() && !IGNORED.contains(name));
    // The option of JDBC, asyncpg and node-postgres.
    if let Some(mode) = found.remove("ssl") {
        found.entry("sslmode").or_insert_with(|| match mode.as_str() {
            "true" | "1" => "require".into(),
            "false" | "0" => "disable".into(),
            _ => mode,
        });
    }
    Ok(found)
}

fn split_address(address: &str) -> (&str, &str) {
    match address.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((host, port)) => (host, port.strip_prefix(':').unwrap_or(port)),
        None => address.split_once(':').unwrap_or((address, "")),
    }
}

/// Catches what the driver would only refuse when it connects.
fn check(options: &Options) -> Result<(), String> {
    let list = |name| options.get(name).map_or(Vec::new(), |list| list.split(',').collect());
    let (hosts, ports, addresses) = (list("host"), list("port"), list("hostaddr"));
    let is_name = |host: &str| host.chars().all(|c| c.is_alphanumeric() || "-._:%".contains(c));
    let is_port = |port: &&str| port.is_empty() || port.parse::<u16>().is_ok_and(|port| port != 0);
    let problem = if !ports.iter().all(is_port) {
        "the port is a number from 1 to 65535"
    } else if !hosts.iter().all(|host| host.starts_with('/') || !host.is_empty() && is_name(host)) {
        "the host is missing or malformed (write postgres://user:password@host:5432/database)"
    } else if ports.len() > 1 && ports.len() != hosts.len() {
        "give one port, or one for each host"
    } else if !addresses.is_empty() && addresses.len() != hosts.len() {
        "give one hostaddr for each host"
    } else if options.values().any(|value| value.contains('\0')) {
        "it holds a zero byte"
    } else {
        return Ok(());
    };
    Err(problem.into())
}

/// Turns libpq's options into the driver's, where they differ.
fn translate(options: &mut Options) -> Result<(), String> {
    if options.remove("gssencmode").is_some_and(|mode| mode == "require") {
        return Err("GSSAPI encryption is not supported (use sslmode)".into());
    }
    if let Some(count) = options.remove("keepalives_count") {
        options.insert("keepalives_retries", count);
    }
    if let Some(wanted) = options.get_mut("target_session_attrs").filter(|it| *it == "primary") {
        *wanted = "read-write".into();
    }
    Ok(())
}

fn take_tls(options: &mut Options) -> Result<(SslMode, Tls), String> {
    let mut ca = options.remove("sslrootcert");
    let trusts_system = ca.take_if(|ca| ca == "system").is_some();
    let file = |path: String| -> PathBuf {
        let path = expand_home(path.as_ref());
        std::path::absolute(&path).unwrap_or(path)
    };
    let [cert, key] = ["sslcert", "sslkey"].map(|name| options.remove(name).map(file));
    let tls = Tls { ca: ca.map(file), cert, key };
    if tls.cert.is_some() != tls.key.is_some() {
        return Err("sslcert and sslkey go together".into());
    }
    let mode = match options.remove("sslmode").map(|mode| mode.to_ascii_lowercase()).as_deref() {
        Some("verify-full") => SslMode::VerifyFull,
        None if trusts_system => SslMode::VerifyFull,
        _ if trusts_system => return Err("sslrootcert=system needs sslmode=verify-full".into()),
        Some("disable") => SslMode::Disable,
        None | Some("allow" | "prefer") => SslMode::Prefer,
        Some("verify-ca") if tls.ca.is_none() => {
            return Err("sslmode=verify-ca needs sslrootcert (or use verify-full)".into());
        }
        Some("require" | "verify-ca" | "no-verify") => SslMode::Require,
        Some(_) => {
            return Err("sslmode is disable, prefer, require, verify-ca or verify-full".into());
        }
    };
    // A server offers no TLS on a socket file, and libpq then ignores these options.
    let is_local = options["host"].split(',').all(|host| host.starts_with('/'));
    Ok(if is_local || mode == SslMode::Disable {
        (SslMode::Disable, Tls::default())
    } else {
        (mode, tls)
    })
}
