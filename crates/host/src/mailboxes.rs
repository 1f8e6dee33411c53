//! The user's store and policy file, and the mailboxes that they lead to.

use std::path::Path;
use std::sync::Arc;

use drift_guard_core::Mailbox;
use drift_guard_core::store::Store;
use drift_guard_system::{Config, mask_url};

use crate::error::{Error, Result};
use crate::open::builder_with;
use crate::settings::Settings;

/// The mailboxes of one store, each with the policy that the policy file gives it.
#[derive(Debug)]
pub struct Mailboxes {
    store: Arc<dyn Store>,
    config: Config,
}

impl Mailboxes {
    /// Reads the policy file and opens the store. For one that is not given, the environment
    /// decides, and then the default.
    pub fn find(store: Option<&str>, config: Option<&Path>) -> Result<Self> {
        let config = Config::find(config)?;
        let location =
            store.map_or_else(drift_guard_store::default_location, |it| Ok(it.into()))?;
        Ok(Self { store: drift_guard_store::open(location)?, config })
    }

    /// The mailbox that a person or a model has named. `settings` override the policy file.
    pub fn open(&self, name: &str, settings: &Settings) -> Result<Mailbox> {
        // With `--store` forgotten, the password would become a name in every listing.
        let masked = mask_url(name);
        if masked != name {
            let problem = format!("{masked} is a URL, not an agent (put --store before it)");
            return Err(Error::Invalid(problem));
        }
        self.open_any(name, settings)
    }

    /// As [`open`](Self::open), with no settings.
    pub fn get(&self, name: &str) -> Result<Mailbox> {
        self.open(name, &Settings::default())
    }

    /// As [`open`](Self::open), for a name that is meant even if it looks like a URL.
    pub fn open_any(&self, name: &str, settings: &Settings) -> Result<Mailbox> {
        let policy = settings.over(self.config.policy(name))?;
        Ok(builder_with(Some(self.store.clone()), policy).open(name)?)
    }

    /// With no policy, so that a look at another agent's mailbox changes nothing.
    pub(crate) fn without_policy(&self, name: &str) -> Result<Mailbox> {
        Ok(builder_with(Some(self.store.clone()), None).open(name)?)
    }

    /// The names of all the mailboxes in the store.
    pub fn names(&self) -> Result<Vec<String>> {
        Ok(self.store.names().map_err(drift_guard_core::Error::from)?)
    }

    /// The mailbox named `only`, or all of them.
    pub fn select(&self, only: Option<&str>) -> Result<Vec<Mailbox>> {
        let open = |name: &String| self.open_any(name, &Settings::default());
        match only {
            Some(name) => Ok(vec![self.get(name)?]),
            None => self.names()?.iter().map(open).collect(),
        }
    }
}
