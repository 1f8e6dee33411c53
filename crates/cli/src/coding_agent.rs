//! The arguments that `install`, `hook` and `mcp` share.

use std::env;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use drift_guard_adapters::hooks::CodingAgent;
use drift_guard_host::Mailboxes;
use drift_guard_host::naming::name_from_environment;

use crate::Result;
use crate::globals::Globals;

pub fn parser() -> impl TypedValueParser<Value = &'static CodingAgent> {
    PossibleValuesParser::new(CodingAgent::names()).try_map(|name| CodingAgent::named(&name))
}

#[derive(Debug, clap::Args)]
pub struct NameFlag {
    /// The agent's mailbox [default: $DRIFT_GUARD_AGENT, else its project directory's name]
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
}

impl NameFlag {
    /// The name that the user chose, if any.
    pub fn given(&self) -> Option<String> {
        self.agent.clone().or_else(name_from_environment)
    }

    /// The mailboxes of an agent in the current directory, unless the chosen name could not be one's.
    pub fn mailboxes(&self, globals: &Globals, wakes: bool) -> Result<Mailboxes> {
        let (store, config) = (globals.store.as_deref(), globals.config.as_deref());
        let here = env::current_dir().unwrap_or_default();
        let mailboxes = Mailboxes::find_for_agent(store, config, &here, wakes)?;
        if let Some(name) = self.given() {
            mailboxes.get(&name)?;
        }
        Ok(mailboxes)
    }
}
