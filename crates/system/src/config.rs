//! `drift-guard.toml`: a default policy, and overrides for single agents.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use drift_guard_core::Policy;
use drift_guard_core::words::{Bytes, quote, same_word, suggest};
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use crate::encoding::{decode, line_at};
use crate::redact::redact;

const FILE_NAME: &str = "drift-guard.toml";
const VARIABLE: &str = "DRIFT_GUARD_CONFIG";
const AGENTS: &str = "agents";
const MAX_BYTES: usize = 1 << 20;

/// The policies of a `drift-guard.toml`: top-level settings, overridden in `[agents.NAME]`.
///
/// ```
/// use drift_guard_core::Mailbox;
/// # use drift_guard_system::Config;
///
/// let mut builder = Mailbox::builder();
/// if let Some(policy) = Config::find(None)?.policy("coder") {
///     builder = builder.policy(policy.clone());
/// }
/// let mailbox = builder.open("coder")?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Config {
    default: Option<Policy>,
    agents: BTreeMap<String, Policy>,
}

/// Why a configuration cannot be used. It names the file, and the line if there is one.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

/// What is wrong, and at which byte of the file.
struct Fault(Option<usize>, String);

type Key<'a> = Spanned<DeString<'a>>;
type Value<'a> = Spanned<DeValue<'a>>;
type Entries<'a> = Vec<(&'a Key<'a>, &'a Value<'a>)>;

impl Config {
    /// Reads `path`, else the file that `DRIFT_GUARD_CONFIG` names, else `drift-guard.toml` in the
    /// current directory. Only the last may be missing, and then the result holds no policy.
    pub fn find(path: Option<&Path>) -> Result<Self, ConfigError> {
        Self::read(Self::named(path), None)
    }

    /// As [`find`](Self::find), for a coding agent that works in `directory`. The file's settings
    /// override those of `base`. Outside the public contract.
    #[doc(hidden)]
    pub fn find_for_agent(
        path: Option<&Path>,
        directory: &Path,
        base: Option<Policy>,
    ) -> Result<Self, ConfigError> {
        match Self::file_for_agent(path, directory) {
            Some(file) => Self::read(Some(file), base),
            None => Ok(Self { default: base, ..Self::default() }),
        }
    }

    /// The file that is named, else the nearest from `directory` up to its git repository's root.
    /// Outside the public contract.
    #[doc(hidden)]
    pub fn file_for_agent(path: Option<&Path>, directory: &Path) -> Option<PathBuf> {
        Self::named(path).or_else(|| {
            let root = directory.ancestors().position(|it| it.join(".git").exists());
            let files = directory.ancestors().map(|it| it.join(FILE_NAME));
            files.take(root.unwrap_or(0) + 1).find(|file| file.exists())
        })
    }

    fn named(path: Option<&Path>) -> Option<PathBuf> {
        let from_environment = || std::env::var_os(VARIABLE).filter(|path| !path.is_empty());
        path.map(PathBuf::from).or_else(|| from_environment().map(PathBuf::from))
    }

    fn read(named: Option<PathBuf>, base: Option<Policy>) -> Result<Self, ConfigError> {
        let path = named.as_deref().unwrap_or(Path::new(FILE_NAME));
        // A store's URL may have been given in its place.
        let name = redact(&path.to_string_lossy());

        let mut bytes = Vec::new();
        match File::open(path)
            .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        {
            Err(error) if error.kind() == ErrorKind::NotFound && named.is_none() => {
                return Ok(Self::default());
            }
            Err(error) => return Err(ConfigError(format!("cannot read {name}: {error}"))),
            Ok(size) if size > MAX_BYTES => {
                return Err(ConfigError(format!(
                    "{name} is over the limit of {}",
                    Bytes(MAX_BYTES)
                )));
            }
            Ok(_) => {}
        }
        let text = decode(&bytes).map_err(|problem| ConfigError(format!("{name} {problem}")))?;
        Self::parse(&text, base).map_err(|Fault(offset, problem)| {
            ConfigError(match offset {
                Some(offset) => format!("{name}:{}: {problem}", line_at(text.as_bytes(), offset)),
                None => format!("{name}: {problem}"),
            })
        })
    }

    /// The policy for the mailbox named `agent`, or `None` if the file sets nothing for it. Then
    /// give the mailbox no policy: a taker that is given one replaces the stored one.
    pub fn policy(&self, agent: &str) -> Option<&Policy> {
        self.agents.get(agent).or(self.default.as_ref())
    }

    fn parse(text: &str, base: Option<Policy>) -> Result<Self, Fault> {
        let root = DeTable::parse(text).map_err(|error| {
            Fault(error.span().map(|span| span.start), format!("not TOML: {}", error.message()))
        })?;
        let (sections, settings): (Vec<_>, Vec<_>) = in_file_order(root.get_ref())
            .into_iter()
            .partition(|(key, _)| same_word(key.get_ref(), AGENTS));
        let default = overlay(&base.clone().unwrap_or_default(), settings)?.or(base);
        let base = default.clone().unwrap_or_default();

        let mut agents = BTreeMap::new();
        for (key, section) in sections {
            for (name, settings) in table(key, section)? {
                if let Some(policy) = overlay(&base, table(name, settings)?)?
                    && agents.insert(name.get_ref().to_string(), policy).is_some()
                {
                    return Err(fault(name, "has two sections"));
                }
            }
        }
        Ok(Self { default, agents })
    }
}

fn fault(key: &Key<'_>, problem: &str) -> Fault {
    Fault(Some(key.span().start), format!("{} {problem}", quote(key.get_ref())))
}

/// So that of two entries that clash, the later one is blamed.
fn in_file_order<'a>(table: &'a DeTable<'a>) -> Entries<'a> {
    let mut entries: Entries<'a> = table.iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    entries
}

fn table<'a>(key: &Key<'_>, value: &'a Value<'a>) -> Result<Entries<'a>, Fault> {
    let problem = "is out of place; an agent's settings go under [agents.NAME]";
    value.get_ref().as_table().map(in_file_order).ok_or_else(|| fault(key, problem))
}

/// `base` with `settings` applied, or `None` if there are none.
fn overlay(base: &Policy, settings: Entries<'_>) -> Result<Option<Policy>, Fault> {
    let Some((first, _)) = settings.first() else { return Ok(None) };
    let find = |name: &str| {
        settings.iter().map(|(key, _)| *key).find(|key| same_word(key.get_ref(), name))
    };
    let at = |key: &Key<'_>, error: drift_guard_core::Error| {
        Fault(Some(key.span().start), error.to_string())
    };

    let mut policy = base.clone();
    for (key, value) in &settings {
        if find(key.get_ref()).is_some_and(|earliest| earliest.span() != key.span()) {
            return Err(fault(key, "is set twice"));
        }
        policy.set(key.get_ref(), &scalar(key, value)?).map_err(|error| at(key, error))?;
    }
    policy.validate().map_err(|error| match error {
        drift_guard_core::Error::Invalid { field, .. } => at(find(field).unwrap_or(first), error),
        _ => at(first, error),
    })?;
    Ok(Some(policy))
}

/// A value as the text that [`Policy::set`] reads.
fn scalar(key: &Key<'_>, value: &Value<'_>) -> Result<String, Fault> {
    match value.get_ref() {
        DeValue::String(text) => Ok(text.to_string()),
        DeValue::Boolean(switch) => Ok(switch.to_string()),
        DeValue::Float(number) => Ok(number.as_str().into()),
        DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
            .map(|number| number.to_string())
            .map_err(|_| fault(key, "is too large")),
        DeValue::Table(_) => Err(fault(
            key,
            &format!(
                "is an unknown section; {} (write [agents.NAME], and quote a name with a dot)",
                suggest(key.get_ref(), &[AGENTS])
            ),
        )),
        _ => Err(fault(key, "must be a string, a number or a boolean")),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn read(contents: impl AsRef<[u8]>) -> Result<Config, String> {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("f");
        std::fs::write(&path, contents).unwrap();
        Config::find(Some(&path)).map_err(|error| error.0.replace(path.to_str().unwrap(), "f"))
    }

    #[test]
    fn an_agents_section_overrides_the_top_level() {
        let config =
            read("lease = 1.5\nhistory = 0x10\n[agents.'a.b']\nhistory = 1_000\ntag = true")
                .unwrap();
        let base = Policy::default().with_lease(Duration::from_millis(1500));
        assert_eq!(config.policy("a.b"), Some(&base.clone().with_history(1000).with_tag(true)));
        assert_eq!(config.policy("other"), Some(&base.with_history(16)));
    }

    #[test]
    fn a_file_that_sets_nothing_for_an_agent_gives_it_no_policy() {
        let config = read("# none\n[agents.a]\n[agents.b]\ntag = true").unwrap();
        assert_eq!((config.policy("a"), config.policy("c")), (None, None));
    }

    #[test]
    fn a_file_saved_on_windows_reads_like_a_clean_one() {
        let config = read("\u{feff}\r\n[Agents.a]\r\nMax-Bytes = '1 MiB'\r\n").unwrap();
        assert_eq!(config.policy("a").unwrap().max_bytes, 1 << 20);
    }

    #[test]
    fn an_error_names_its_line_and_cause() {
        for (contents, expected) in [
            (
                "\nmax_mesages = 1",
                r#"f:2: invalid setting: "max_mesages" is unknown; did you mean "max_messages"?"#,
            ),
            ("[agents.a]\ntag = true\nlease = 0", "f:3: invalid lease: it must be more than zero"),
            ("[agents.a]\nlease = 'soon'", r#"f:2: invalid lease: "soon" is not a duration"#),
            ("max_wakes = 0\n[agents.a]\nleftover = 'wake'", "f:3: invalid max_wakes"),
            (
                "[agent.a]\ntag = true",
                r#"f:1: "agent" is an unknown section; did you mean "agents"?"#,
            ),
            ("[agents.a.b]\ntag = true", r#"f:1: "b" is an unknown section"#),
            ("[agents]\ntag = true", r#"f:2: "tag" is out of place"#),
            ("[agents.a]\ntag = true\n[Agents.a]\ntag = false", r#"f:3: "a" has two sections"#),
            ("max_bytes = 900\nmax-bytes = 800", r#"f:2: "max-bytes" is set twice"#),
            ("history = [1]", r#"f:1: "history" must be a string"#),
            ("history = -1", r#"f:1: invalid history: "-1" is not a count"#),
            ("\n\noverflow = fair", "f:3: not TOML"),
            (&format!("a = {}", "[".repeat(100_000)), "f:1: not TOML"),
            (&"#".repeat(MAX_BYTES + 1), "f is over the limit of 1 MiB"),
        ] {
            let error = read(contents).unwrap_err();
            assert!(error.starts_with(expected), "{error}");
        }
    }
}
