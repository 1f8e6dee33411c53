//! The arguments that `install`, `hook` and `mcp` share.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use drift_guard_adapters::hooks::CodingAgent;

use crate::Result;
use crate::globals::{Globals, Mailboxes};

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
        let from_environment =
            || std::env::var("DRIFT_GUARD_AGENT").ok().filter(|name| !name.trim().is_empty());
        self.agent.clone().or_else(from_environment)
    }

    /// The mailboxes, unless the chosen name could not be one's.
    pub fn mailboxes(&self, globals: &Globals) -> Result<Mailboxes> {
        let mailboxes = globals.mailboxes()?;
        if let Some(name) = self.given() {
            mailboxes.get(&name)?;
        }
        Ok(mailboxes)
    }
}
