//! `drift-guard cancel` and `drift-guard edit`

use drift_guard_core::{Amended, Seq};
use drift_guard_host::wording::amendment::{self, MAY_HAVE_BEEN_READ};

use crate::draft::read_text;
use crate::globals::Globals;
use crate::{Error, Result, output};

const CANCEL: &str = "\
It erases the text and the attachments. If the agent has taken the message, the exit code is 1.

Examples:
  drift-guard cancel coder 3
  drift-guard cancel coder 3 || drift-guard send coder 'ignore my last message' --urgent";

const EDIT: &str = "\
The message keeps its number, its place and its attachments. If the agent has taken it, the exit
code is 1.

Examples:
  drift-guard edit coder 3 'use the staging db'
  drift-guard edit coder 3 - < corrected.txt";

#[derive(Debug, clap::Args)]
#[command(after_help = CANCEL)]
pub struct Cancel {
    #[command(flatten)]
    target: Target,
}

#[derive(Debug, clap::Args)]
#[command(after_help = EDIT)]
pub struct Edit {
    #[command(flatten)]
    target: Target,

    /// The new text, or - to read it from stdin
    text: String,
}

#[derive(Debug, clap::Args)]
struct Target {
    /// Whose mailbox has the message
    agent: String,

    /// Its number there
    seq: u64,

    /// Print a line of JSON
    #[arg(long)]
    json: bool,
}

impl Cancel {
    pub fn run(self, globals: &Globals) -> Result {
        let mailbox = globals.mailboxes()?.get(&self.target.agent)?;
        self.target.conclude("cancelled", mailbox.cancel(Seq(self.target.seq))?)
    }
}

impl Edit {
    pub fn run(self, globals: &Globals) -> Result {
        let text = read_text(&self.text)?;
        let mailbox = globals.mailboxes()?.get(&self.target.agent)?;
        let edited = mailbox
            .edit(Seq(self.target.seq), &text)
            .map_err(|error| amendment::too_long(&error).map_or(error.into(), Error::Refused))?;
        self.target.conclude("edited", edited)
    }
}

impl Target {
    fn conclude(&self, done: &str, amended: Amended) -> Result {
        let seq = Seq(self.seq);
        let json = self.json.then(|| output::json_line(&amendment::json(done, seq, amended)));
        if let Amended::TooLate(fate) = amended {
            json.map_or(Ok(()), |line| output::print(line?))?;
            return Err(Error::Failed(amendment::too_late(seq, fate)));
        }
        let said = format!("{done} message {seq}");
        output::print(json.unwrap_or_else(|| Ok(format!("{said}\n")))?)
            .map_err(|error| error.reword(|cause| format!("{said}, but {cause}")))?;
        if let Amended::Done { may_have_been_read: true, .. } = amended {
            output::note(MAY_HAVE_BEEN_READ);
        }
        Ok(())
    }
}
