//! `drift-guard status`

mod each_mailbox;
mod hand_back;
mod json_list;
mod pending;
mod undeliverable;

use std::io::{self, IsTerminal};

use clap::ArgGroup;
use drift_guard_host::Mailboxes;
use drift_guard_host::wording::text;

use crate::globals::Globals;
use crate::overview::Overview;
use crate::selection::Selection;
use crate::{Result, output};
use json_list::JsonList;

/// How many rows a terminal gets without `--limit`.
const PAGE: usize = 100;

const EXAMPLES: &str = "\
Examples:
  drift-guard status
  drift-guard status --limit 50 --after coder
  drift-guard status coder --pending
  drift-guard status coder --undeliverable
  drift-guard status coder --json | jq '.agents[0].policy'
  drift-guard status codre --remove > mail.jsonl && drift-guard send coder --jsonl mail.jsonl";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("action"))]
pub struct Args {
    #[command(flatten)]
    selection: Selection,

    /// List the pending mail, without taking it
    #[arg(long, group = "action")]
    pending: bool,

    /// List the mail that the model's provider or a guard kept refusing, with the reason and whole text
    #[arg(long, group = "action")]
    undeliverable: bool,

    /// Take out the pending mail, and print it in the form that `send --jsonl` reads
    #[arg(long, group = "action", requires = "agent")]
    clear: bool,

    /// As --clear, mail in flight included, then delete the mailbox with its policy and history.
    /// Of a damaged mailbox, it prints what can still be read
    #[arg(long, group = "action", requires = "agent")]
    remove: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, globals: &Globals) -> Result {
        let mailboxes = globals.mailboxes()?;
        self.selection.warn_if_missing(&mailboxes)?;
        let next_after = match &self.selection.agent {
            Some(agent) if self.clear => return hand_back::clear(&mailboxes.get(agent)?),
            Some(agent) if self.remove => return hand_back::remove(&mailboxes, agent),
            _ if self.pending => pending::list(&mailboxes, &self.selection, self.json)?,
            _ if self.undeliverable => undeliverable::list(&mailboxes, &self.selection, self.json)?,
            _ if self.json => self.print_json(&mailboxes)?,
            _ => self.print_table(&mailboxes)?,
        };
        if let Some(last) = next_after.filter(|_| !self.json) {
            let last = text::shell_word(&last);
            output::note(format_args!("there are more mailboxes (see them with --after={last})"));
        }
        Ok(())
    }

    fn print_json(&self, mailboxes: &Mailboxes) -> Result<Option<String>> {
        let mut list = JsonList::new("agents");
        let push = |name: &str| list.push(&mailboxes.row(name)?);
        let next_after = self.selection.for_each(mailboxes, usize::MAX, push)?;
        list.finish(next_after.as_deref())?;
        Ok(next_after)
    }

    fn print_table(&self, mailboxes: &Mailboxes) -> Result<Option<String>> {
        let is_paged = self.selection.limit.is_none() && io::stdout().is_terminal();
        let at_most = if is_paged { PAGE } else { usize::MAX };
        let overview = Overview::new(self.selection.rows(mailboxes, at_most)?);
        match &self.selection.after {
            _ if !overview.is_empty() => output::print(overview.table().to_string())?,
            Some(after) => output::note(format_args!("there is no mailbox after {after:?}")),
            None => output::note("there are no mailboxes yet (make one with `drift-guard send`)"),
        }
        overview.note_damage();
        overview.note_passed_over();
        Ok(overview.next_after)
    }
}
