//! `drift-guard broadcast`

use std::env;

use drift_guard_core::words::quote;
use drift_guard_host::wording::{advice, text};
use serde_json::json;

use crate::draft::Draft;
use crate::globals::Globals;
use crate::report::Report;
use crate::{Error, Result, output};

const EXAMPLES: &str = "\
It makes no mailbox, leaves out the sender, and prints a line for each recipient. With --id, it is
safe to repeat.

Examples:
  drift-guard broadcast 'main moved: rebase before you push' --id main-4f2a
  drift-guard broadcast 'STOP' --kind user --urgent
  drift-guard broadcast 'the api is frozen' --to 'web-*' --to docs";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The message, or - to read it from stdin
    text: Option<String>,

    /// The mailboxes whose names match, where * is any text and ? one character; may be repeated
    /// [default: the live agents of this git repository, and their running subagents]
    #[arg(long, value_name = "GLOB")]
    to: Vec<String>,

    #[command(flatten)]
    draft: Draft,

    /// Print a line of JSON for each recipient
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(mut self, globals: &Globals) -> Result {
        let mailboxes = globals.mailboxes()?;
        self.draft.envelope.sign(&mailboxes)?;
        let message = self.draft.message(self.text.as_deref())?;
        let here = env::current_dir().unwrap_or_default();
        let names = mailboxes
            .recipients(&self.to, &here, message.sender())
            .map_err(|error| Error::from(error).reword(|cause| self.advise(cause)))?;
        let total = text::count(names.len(), "recipient");

        let (mut lines, mut refused, mut failed, mut loop_note) = (String::new(), 0, 0, None);
        for (name, answer) in mailboxes.broadcast(names, &message)? {
            let (said, json) = match Report::new(None, answer).map(|report| report.to(&name)) {
                Ok(report) => {
                    refused += usize::from(report.is_refused());
                    loop_note = loop_note.or(report.loop_note());
                    let label = if report.is_refused() { "refused: " } else { "" };
                    (format!("{label}{}", report.with_advice()), output::json_line(&report)?)
                }
                Err(error) => {
                    failed += 1;
                    let error = text::mask_urls(&advice::with_store(&error.to_string()));
                    let line = json!({"agent": name, "outcome": "failed", "error": error});
                    (format!("failed: {error}"), output::json_line(&line)?)
                }
            };
            lines += &if self.json { json } else { text::inert(&format!("{name}: {said}")) + "\n" };
        }
        output::print(lines).map_err(|error| {
            error.reword(|cause| format!("the broadcast was made, but {cause}"))
        })?;
        loop_note.inspect(|note| output::note(note));
        match (failed, refused) {
            (0, 0) => Ok(()),
            (0, _) => Err(Error::Refused(format!("by {refused} of {total}"))),
            _ => Err(Error::Failed(format!("it failed for {} of {total}", failed + refused))),
        }
    }

    fn advise(&self, cause: &str) -> String {
        let is_list = |pattern: &String| {
            pattern.contains([',', ';', ' ']) && cause.contains(&quote(pattern).to_string())
        };
        match self.to.iter().any(is_list) {
            true => format!("{cause} (for several names, repeat the flag: --to A --to B)"),
            false => cause.replace("with a pattern", "with --to"),
        }
    }
}
