//! The options that every subcommand has, and the mailboxes that they lead to.

use std::path::PathBuf;
use std::sync::Arc;

use drift_guard_adapters::hooks::is_live;
use drift_guard_core::store::Store;
use drift_guard_core::{Mailbox, Status};
use drift_guard_store::Config;

use crate::policy_flags::PolicyFlags;
use crate::{Error, Result, output, text};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// Where the mail is: a path, sqlite://PATH or redis://HOST [default: $DRIFT_GUARD_STORE, else
    /// a file in your state directory]
    #[arg(long, global = true, value_name = "URL")]
    pub store: Option<String>,

    /// The policy file [default: $DRIFT_GUARD_CONFIG, else ./drift-guard.toml]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

impl Globals {
    /// Reads the policy file and opens the store.
    pub fn mailboxes(&self) -> Result<Mailboxes> {
        let config = Config::find(self.config.as_deref())
            .map_err(|error| Error::Usage(error.to_string()))?;
        let location = self.store.clone().map_or_else(drift_guard_store::default_location, Ok);
        let store = location.and_then(drift_guard_store::open);
        Ok(Mailboxes { store: store.map_err(|error| Error::Usage(error.to_string()))?, config })
    }

    /// For a command that needs just one mailbox.
    pub fn mailbox(&self, name: &str, flags: &PolicyFlags) -> Result<Mailbox> {
        self.mailboxes()?.open(name, flags)
    }
}

/// The mailboxes of one store.
#[derive(Debug)]
pub struct Mailboxes {
    pub store: Arc<dyn Store>,
    config: Config,
}

impl Mailboxes {
    /// The mailbox has a policy of its own only if the file or a flag sets something, so that a
    /// taker never resets the stored one by accident.
    pub fn open(&self, name: &str, flags: &PolicyFlags) -> Result<Mailbox> {
        // With `--store` forgotten, the password would become a name in every listing.
        if text::mask_url(name) != name {
            let url = text::mask_url(name);
            return Err(Error::Usage(format!(
                "{url} is a URL, not an agent (put --store before it)"
            )));
        }
        self.open_any(name, flags)
    }

    fn open_any(&self, name: &str, flags: &PolicyFlags) -> Result<Mailbox> {
        let mut builder = Mailbox::builder().store(self.store.clone());
        let from_file = self.config.policy(name);
        if from_file.is_some() || !flags.is_empty() {
            builder = builder.policy(flags.over(from_file.cloned().unwrap_or_default())?);
        }
        Ok(builder.open(name)?)
    }

    /// As [`open`](Self::open), for a command that has no policy flags.
    pub fn get(&self, name: &str) -> Result<Mailbox> {
        self.open(name, &PolicyFlags::default())
    }

    pub fn names(&self) -> Result<Vec<String>> {
        Ok(self.store.names().map_err(drift_guard_core::Error::from)?)
    }

    /// The mailbox named `only`, or all of them.
    pub fn select(&self, only: Option<&str>) -> Result<Vec<Mailbox>> {
        match only {
            Some(name) => Ok(vec![self.get(name)?]),
            None => self
                .names()?
                .iter()
                .map(|name| self.open_any(name, &PolicyFlags::default()))
                .collect(),
        }
    }

    /// Says so if `name` is not in the store, since the name may be a typo.
    pub fn note_if_missing(&self, name: &str) -> Result {
        self.get(name)?;
        if !self.names()?.iter().any(|known| known == name) {
            output::note(format_args!("there is no mailbox {name:?}{}", self.hint(name)));
        }
        Ok(())
    }

    /// A warning for a sender, if nobody seems to read the mailbox.
    pub fn absent_reader(&self, status: &Status) -> Option<String> {
        let name = &status.agent;
        match (&status.presence, status.last_read) {
            (Some(agent), _) if !is_live(agent) => {
                Some(format!("{name:?} is not running; the mail waits"))
            }
            (None, None) => Some(format!("no agent has read {name:?} yet{}", self.hint(name))),
            _ => None,
        }
    }

    /// `; did you mean "x"?` if another mailbox's name is close, else nothing. One that an agent
    /// has read is preferred: the others may be earlier typos.
    pub fn hint(&self, name: &str) -> String {
        let likeness =
            |other: &str| strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase());
        let mut close = self.names().unwrap_or_default();
        close.retain(|other| other != name && likeness(other) > 0.8);
        close.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
        let was_read = |other: &&String| {
            self.get(other).is_ok_and(|mailbox| {
                mailbox.status().is_ok_and(|status| status.last_read.is_some())
            })
        };
        let nearest = close.iter().take(8).find(was_read).or(close.first());
        nearest.map(|other| format!("; did you mean {other:?}?")).unwrap_or_default()
    }
}

/// Who is running the command: `DRIFT_GUARD_AGENT`, else the login name.
pub fn own_name() -> Result<String> {
    ["DRIFT_GUARD_AGENT", "LOGNAME", "USER"]
        .into_iter()
        .find_map(|variable| std::env::var(variable).ok().filter(|name| !name.trim().is_empty()))
        .or_else(|| whoami::username().ok())
        .ok_or_else(|| Error::Usage("this user has no login name (set DRIFT_GUARD_AGENT)".into()))
}
