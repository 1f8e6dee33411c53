//! `drift-guard restore`

use std::path::PathBuf;

use super::backup::report;
use crate::Result;
use crate::globals::Globals;

const EXAMPLES: &str = "\
Other processes can keep the store open meanwhile. Mail that was sent after the backup is lost, and
mail that was delivered after it comes again. Without --force, it only says what would be lost.

Examples:
  drift-guard restore mail-backup.db
  drift-guard restore mail-backup.db --force";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The backup
    file: PathBuf,

    /// Discard the mailboxes that the store has now
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self, globals: &Globals) -> Result {
        let contents = drift_guard_store::restore(globals.location()?, &self.file, self.force)?;
        report(&format!("restored {contents} from {}", self.file.display()), &contents)
    }
}
