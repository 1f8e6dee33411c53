//! `drift-guard status`

mod hand_back;
mod pending;
mod undeliverable;

use clap::ArgGroup;

use crate::globals::Globals;
use crate::overview::Overview;
use crate::{Result, output};

const EXAMPLES: &str = "\
Examples:
  drift-guard status
  drift-guard status coder --pending
  drift-guard status coder --undeliverable
  drift-guard status coder --json | jq '.agents[0].policy'
  drift-guard status codre --remove > mail.jsonl && drift-guard send coder --jsonl mail.jsonl";

/// Show mailboxes, list their mail, or empty one
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("action"))]
pub struct Args {
    /// Only this agent's mailbox
    agent: Option<String>,

    /// List the pending mail, without taking it
    #[arg(long, group = "action")]
    pending: bool,

    /// List the mail that the model's provider or a guard kept refusing, with the reason and whole text
    #[arg(long, group = "action")]
    undeliverable: bool,

    /// Take out the pending mail, and print it in the form that `send --jsonl` reads
    #[arg(long, group = "action", requires = "agent")]
    clear: bool,

    /// As --clear, mail in flight included, then delete the mailbox with its policy and history
    #[arg(long, group = "action", requires = "agent")]
    remove: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, globals: &Globals) -> Result {
        let mailboxes = globals.mailboxes()?;
        let agent = self.agent.as_deref();
        if let Some(agent) = agent {
            if let Some(warning) = mailboxes.missing(agent)? {
                output::note(warning);
            }
            if self.clear {
                return hand_back::clear(&mailboxes.get(agent)?);
            }
            if self.remove {
                return hand_back::remove(&mailboxes.get(agent)?);
            }
        }
        if self.pending {
            return pending::list(&mailboxes.select(agent)?, self.json);
        }
        if self.undeliverable {
            return undeliverable::list(&mailboxes.select(agent)?, self.json);
        }
        let overview = Overview::read(&mailboxes, agent)?;
        if self.json {
            return output::print_json(&overview);
        }
        if overview.is_empty() {
            output::note("there are no mailboxes yet (make one with `drift-guard send`)");
            return Ok(());
        }
        output::print(overview.table().to_string())
    }
}
