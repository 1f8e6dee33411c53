//! The options that every subcommand has, and the mailboxes that they lead to.

use std::path::PathBuf;

use drift_guard_core::Mailbox;
use drift_guard_host::Mailboxes;

use crate::Result;
use crate::policy_flags::PolicyFlags;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// Where the mail is: a path, sqlite://PATH, redis://HOST or postgres://HOST/DATABASE [default:
    /// $DRIFT_GUARD_STORE, else a file in your state directory]
    #[arg(long, global = true, value_name = "URL")]
    pub store: Option<String>,

    /// The policy file [default: $DRIFT_GUARD_CONFIG, else ./drift-guard.toml]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

impl Globals {
    /// Reads the policy file and opens the store.
    pub fn mailboxes(&self) -> Result<Mailboxes> {
        Ok(Mailboxes::find(self.store.as_deref(), self.config.as_deref())?)
    }

    /// Opens the store, and reads no policy file.
    pub fn mailboxes_without_policy(&self) -> Result<Mailboxes> {
        let store =
            drift_guard_store::open(self.location()?).map_err(drift_guard_host::Error::from)?;
        Ok(Mailboxes::new(store, Default::default()))
    }

    /// Where the store is, for a command that opens no mailbox.
    pub fn location(&self) -> Result<String> {
        let location = self.store.clone().map_or_else(drift_guard_store::default_location, Ok);
        Ok(location.map_err(drift_guard_host::Error::from)?)
    }

    /// For a command that needs just one mailbox.
    pub fn mailbox(&self, name: &str, flags: &PolicyFlags) -> Result<Mailbox> {
        Ok(self.mailboxes()?.open(name, &flags.0)?)
    }
}
