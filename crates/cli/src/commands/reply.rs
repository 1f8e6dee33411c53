//! `drift-guard reply`

use drift_guard_core::Seq;
use drift_guard_host::wording::text;
use drift_guard_host::{Settings, check_before_sending};

use crate::draft::Draft;
use crate::globals::Globals;
use crate::report::Report;
use crate::{Result, output};

const EXAMPLES: &str = "\
The answer goes to the message's sender, and names what it answers.

Examples:
  drift-guard reply api 3 'yes, since Monday'
  cargo test 2>&1 | drift-guard reply api 3 'two tests fail' --attach -";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("sender", |it| it.help("The sender [default: AGENT]")))]
pub struct Args {
    /// Whose mailbox has the message
    agent: String,

    /// Its number there
    seq: u64,

    /// The answer, or - to read it from stdin
    // A model is told to put its answer here, and that may be `-1` or a list.
    #[arg(allow_hyphen_values = true, value_parser = not_a_flag)]
    text: Option<String>,

    #[command(flatten)]
    draft: Draft,

    /// Print a line of JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(mut self, globals: &Globals) -> Result {
        let mailboxes = globals.mailboxes()?;
        let mailbox = mailboxes.get(&self.agent)?;
        self.draft.envelope.sender.get_or_insert(self.agent);
        let answer = self.draft.message(self.text.as_deref())?;
        let asker = mailbox.known(Seq(self.seq))?.0.sender;
        check_before_sending(&mailboxes.open_any(&asker, &Settings::default())?)?;
        let report = Report::new(None, mailbox.reply(Seq(self.seq), answer))?.to(&asker);
        report.accepted(self.json)?;
        let said = format!("{report} for {}", text::inert(&asker));
        let line = if self.json { output::json_line(&report)? } else { format!("{said}\n") };
        output::print(line).map_err(|error| error.reword(|cause| format!("{said}, but {cause}")))
    }
}

/// A mistyped flag must not be sent as the answer.
fn not_a_flag(text: &str) -> Result<String, &'static str> {
    let is_word = |rest: &str| rest.starts_with(char::is_alphabetic) && !rest.contains(' ');
    match text.strip_prefix("--") {
        Some(rest) if is_word(rest) => Err("there is no such flag (give such an answer on stdin)"),
        _ => Ok(text.into()),
    }
}
