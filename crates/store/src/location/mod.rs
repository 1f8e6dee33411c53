//! Where a store is, as people write it.

mod absolute;
mod database;
mod reach;
mod server;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use absolute::absolute;
pub(crate) use database::{Database, SslMode};
use drift_guard_core::words::{parse_duration, same_word, suggest};
use drift_guard_system::{is_keyword_list, redact};
use percent_encoding::percent_decode_str;
pub(crate) use reach::reach;
pub(crate) use server::{Address, Server, Tls};

/// The environment variable that names the store when nothing else does.
pub const STORE_VARIABLE: &str = "DRIFT_GUARD_STORE";

const SCHEMES: &[&str] = &[
    "sqlite",
    "redis",
    "rediss",
    "redis+cluster",
    "rediss+cluster",
    "redis+unix",
    "postgres",
    "postgresql",
];
const LONGEST_TIMEOUT: Duration = Duration::from_secs(3600);

/// A store's path or URL is malformed. The text holds no password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid store {location:?}: {problem}")]
pub struct LocationError {
    location: String,
    problem: String,
}

impl LocationError {
    pub(crate) fn new(location: impl AsRef<OsStr>, problem: impl Into<String>) -> Self {
        Self { location: redact(&location.as_ref().to_string_lossy()), problem: problem.into() }
    }
}

/// The store to use when none is named: `DRIFT_GUARD_STORE`, or else `drift-guard/mail.db` in the
/// user's state directory (`XDG_STATE_HOME`, else `~/.local/state`; `LOCALAPPDATA` on Windows).
pub fn default_location() -> Result<String, LocationError> {
    let named = std::env::var_os(STORE_VARIABLE);
    let named = named.filter(|value| !value.to_string_lossy().trim().is_empty());
    let location = named.or_else(|| usual_location().map(Into::into)).ok_or_else(|| {
        LocationError::new("~", format!("there is no home directory (set {STORE_VARIABLE})"))
    })?;
    location.into_string().map_err(|location| LocationError::new(location, "it is not UTF-8"))
}

/// The store of a process that has no `DRIFT_GUARD_STORE`. Outside the public contract.
#[doc(hidden)]
pub fn usual_location() -> Option<PathBuf> {
    Some(state_directory()?.join("drift-guard").join("mail.db"))
}

fn state_directory() -> Option<PathBuf> {
    let variable = if cfg!(windows) { "LOCALAPPDATA" } else { "XDG_STATE_HOME" };
    let named = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    named.or_else(|| Some(std::env::home_dir()?.join(".local").join("state")))
}

pub(crate) enum Location {
    Sqlite(File),
    Redis(Server),
    Postgres(Database),
}

#[derive(Debug)]
pub(crate) struct File {
    /// Absolute, so that a change of directory does not move the store.
    pub path: PathBuf,
    /// Whether each commit waits for the disk.
    pub sync_full: bool,
    /// How long to wait for another process's write.
    pub timeout: Duration,
}

impl Location {
    pub fn parse(location: &OsStr) -> Result<Self, LocationError> {
        let parsed = match location.to_str() {
            Some(text) => Self::from_text(text.trim_start_matches('\u{feff}').trim()),
            None if location.to_string_lossy().contains("://") => Err("it is not UTF-8".into()),
            None => File::at(location.as_ref()).map(Self::Sqlite),
        };
        parsed.map_err(|problem| LocationError::new(location, problem))
    }

    fn from_text(text: &str) -> Result<Self, String> {
        let (scheme, rest) = text.split_once(':').unwrap_or(("", text));
        let scheme = scheme.to_ascii_lowercase().replace("valkey", "redis");
        // SQLAlchemy's URLs name its driver, as in `postgresql+psycopg`.
        let scheme = if scheme.starts_with("postgresql+") { "postgresql".into() } else { scheme };
        match (scheme.as_str(), rest.strip_prefix("//")) {
            // As redis-py spells it.
            ("unix", Some(rest)) => Server::from_url("redis+unix", rest, redact(text)).map(Self::Redis),
            (other, Some(_)) if other.ends_with("sentinel") => Err(
                "Sentinel is not supported (write redis:// and a name or a proxy that leads to \
                 the current primary)".into(),
            ),
            ("sqlite", path) => File::from_url(path.unwrap_or(rest)).map(Self::Sqlite),
            ("postgres" | "postgresql", Some(rest)) => {
                Database::from_url(rest, redact(text)).map(Self::Postgres)
            }
            (known, Some(rest)) if SCHEMES.contains(&known) => {
                Server::from_url(known, rest, redact(text)).map(Self::Redis)
            }
            (known, None) if SCHEMES.contains(&known) => {
                Err(format!("a URL starts with {known}://"))
            }
            _ if text.contains("://") => {
                Err(format!("the scheme is unknown; {}", suggest(&scheme, SCHEMES)))
            }
            _ if is_bare_address(text) => Err(
                "it looks like a server (start with redis:// or postgres://, or with ./ for a file)"
                    .into(),
            ),
            _ if is_keyword_list(text) => {
                Err("write it as a URL: postgres://user:password@host:5432/database".into())
            }
            _ => File::at(text.as_ref()).map(Self::Sqlite),
        }
    }

    pub fn feature(&self) -> &'static str {
        match self {
            Self::Sqlite(_) => "sqlite",
            Self::Redis(_) => "redis",
            Self::Postgres(_) => "postgres",
        }
    }
}

/// `localhost:6379` would make a file, and its mail would silently go nowhere.
fn is_bare_address(text: &str) -> bool {
    !text.contains(['/', '\\'])
        && text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok())
}

impl File {
    fn at(path: &Path) -> Result<Self, String> {
        if path.as_os_str().is_empty() {
            return Err(
                "it is empty (give a path, or a sqlite://, redis:// or postgres:// URL)".into()
            );
        }
        if path == Path::new(":memory:") {
            return Err("a store is shared, so it needs a file".into());
        }
        let path = std::path::absolute(expand_home(path)).map_err(|error| error.to_string())?;
        Ok(Self { path, sync_full: false, timeout: Duration::from_secs(10) })
    }

    fn from_url(rest: &str) -> Result<Self, String> {
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut file = Self::at(decode(path)?.as_ref())?;
        for (name, value) in options(query, &["sync", "timeout"])? {
            match name {
                "timeout" => file.timeout = parse_timeout(&value)?,
                _ if same_word(&value, "full") => file.sync_full = true,
                _ if same_word(&value, "normal") => file.sync_full = false,
                _ => return Err("sync is either normal or full".into()),
            }
        }
        Ok(file)
    }
}

/// No shell has expanded a `~` that comes from a settings file.
fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), path.starts_with("~").then(std::env::home_dir).flatten()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

fn decode(text: &str) -> Result<String, String> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map(String::from).map_err(|_| "a %-escape in it is not UTF-8".into())
}

/// Reads `a=1&b=2`. An error quotes nothing, since a misplaced password could be anywhere.
fn options(query: &str, known: &[&'static str]) -> Result<Vec<(&'static str, String)>, String> {
    let read = |pair: &str| {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        match known.iter().find(|known| same_word(known, name)) {
            Some(name) => Ok((*name, decode(value)?)),
            None => Err(format!("an option is unknown; {}", suggest(name, known))),
        }
    };
    query.split('&').filter(|pair| !pair.is_empty()).map(read).collect()
}

fn parse_timeout(value: &str) -> Result<Duration, String> {
    let timeout = parse_duration(value).ok();
    timeout
        .filter(|timeout| (Duration::from_millis(1)..=LONGEST_TIMEOUT).contains(timeout))
        .ok_or_else(|| "timeout is a duration from 1ms to 1h, such as 5s".into())
}
