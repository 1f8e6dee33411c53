//! `drift-guard backup`

use std::path::PathBuf;

use drift_guard_host::wording::text;
use drift_guard_store::Contents;

use crate::globals::Globals;
use crate::{Result, output};

const EXAMPLES: &str = "\
Other processes can go on sending and taking meanwhile. The file holds all the mail, and only you
can read it.

Examples:
  drift-guard backup mail-backup.db
  drift-guard backup nightly.db --force";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The file to write
    file: PathBuf,

    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self, globals: &Globals) -> Result {
        let contents = drift_guard_store::backup(globals.location()?, &self.file, self.force)?;
        report(&format!("saved {contents} to {}", self.file.display()), &contents)
    }
}

pub(super) fn report(done: &str, contents: &Contents) -> Result {
    for name in &contents.damaged {
        output::note(format_args!("mailbox {name:?} is damaged, and was copied as it is"));
    }
    output::print(text::inert(done) + "\n")
}
