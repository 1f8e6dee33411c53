//! The user's store and policy file, and the mailboxes that they lead to.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use drift_guard_core::store::{Feed, Labelled, Place, Store};
use drift_guard_core::{Mailbox, Neighbours, Policy, Pruned, Registry, WakeIdle};
use drift_guard_system::{Config, mask_url};

use crate::error::{Error, Result};
use crate::open::builder_with;
use crate::settings::Settings;

/// The mailboxes of one store, each with the policy that the policy file gives it.
#[derive(Clone, Debug)]
pub struct Mailboxes {
    store: Arc<dyn Store>,
    config: Arc<Config>,
}

/// So that an answer makes its asker's mailbox with the policy that a send would.
impl Neighbours for Mailboxes {
    fn open(&self, name: &str) -> Option<drift_guard_core::Result<Mailbox>> {
        Some(builder_with(Some(self.store.clone()), self.config.policy(name).cloned()).open(name))
    }
}

impl Mailboxes {
    /// Reads the policy file and opens the store. For one that is not given, the environment
    /// decides, and then the default.
    pub fn find(store: Option<&str>, config: Option<&Path>) -> Result<Self> {
        Self::at(store, Config::find(config)?)
    }

    /// As [`find`](Self::find), for a coding agent in `directory`: the policy file may be further up
    /// in its repository. With `wakes`, `wake_idle` is `direct` unless the file sets it.
    pub fn find_for_agent(
        store: Option<&str>,
        config: Option<&Path>,
        directory: &Path,
        wakes: bool,
    ) -> Result<Self> {
        let base = wakes.then(|| Policy::default().with_wake_idle(WakeIdle::Direct));
        Self::at(store, Config::find_for_agent(config, directory, base)?)
    }

    /// What is wrong with the policy file that [`find_for_agent`](Self::find_for_agent) reads.
    pub fn policy_fault(config: Option<&Path>, directory: &Path) -> Option<String> {
        Config::find_for_agent(config, directory, None).err().map(|error| error.to_string())
    }

    fn at(store: Option<&str>, config: Config) -> Result<Self> {
        let location =
            store.map_or_else(drift_guard_store::default_location, |it| Ok(it.into()))?;
        Ok(Self::new(drift_guard_store::open(location)?, config))
    }

    /// With no policy file, and `None` if there is no store yet, which any other call would make.
    pub(crate) fn if_made(location: &str) -> Result<Option<Self>> {
        let store = drift_guard_store::open(location)?;
        Ok(store.is_made()?.then(|| Self::new(store, Config::default())))
    }

    /// The mailboxes of a store that is already open.
    pub fn new(store: Arc<dyn Store>, config: Config) -> Self {
        Self { store, config: config.into() }
    }

    /// Their store.
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.store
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
        Ok(builder_with(Some(self.store.clone()), policy)
            .neighbours(Arc::new(self.clone()))
            .open(name)?)
    }

    /// Whether the policy file and `settings` turn waking on. The stored policy does not count, since
    /// it outlasts the settings that made it.
    pub fn wakes(&self, name: &str, settings: &Settings) -> Result<bool> {
        Ok(settings.over(self.config.policy(name))?.is_some_and(|it| it.wake_idle != WakeIdle::Off))
    }

    /// With no policy, so that a look at another agent's mailbox changes nothing.
    pub(crate) fn without_policy(&self, name: &str) -> Result<Mailbox> {
        Ok(builder_with(Some(self.store.clone()), None).open(name)?)
    }

    /// Whether the store has that mailbox, sound or damaged.
    pub fn exists(&self, name: &str) -> Result<bool> {
        match self.without_policy(name)?.exists().map_err(Error::from) {
            Err(error) if error.is_damage() => Ok(true),
            exists => exists,
        }
    }

    /// Removes the mailboxes that are empty and have been idle for that long.
    pub fn prune(&self, idle: Duration, dry_run: bool) -> Result<Pruned> {
        Ok(self.registry()?.prune(idle, dry_run)?)
    }

    /// For what spans all mailboxes. It has no policy, so do not make a mailbox through it.
    pub fn registry(&self) -> Result<Registry> {
        let builder = builder_with(Some(self.store.clone()), None);
        Ok(Registry::with_builder(builder, Registry::DEFAULT_MAX_MAILBOXES)?)
    }

    /// Up to `limit` changes since `after`, without waiting. `None` gives only the feed's end.
    pub fn changes(&self, after: Option<Place>, limit: usize) -> Result<Feed> {
        Ok(self.store.feed(after, limit, Duration::ZERO)?)
    }

    /// Up to `limit` names from `first` on, in byte order.
    pub(crate) fn names_from(&self, first: &str, limit: usize) -> Result<Vec<String>> {
        Ok(self.store.names_from(first, limit)?)
    }

    /// Up to `limit` mailboxes with a label that starts with `prefix`. The label may be stale.
    pub(crate) fn labelled(&self, prefix: &str, limit: usize) -> Result<Vec<Labelled>> {
        Ok(self.store.labelled(prefix, None, limit)?.0)
    }
}
