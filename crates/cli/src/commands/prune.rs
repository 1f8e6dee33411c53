//! `drift-guard prune`

use std::time::Duration;

use drift_guard_core::words::parse_duration;
use drift_guard_host::wording::text;
use serde_json::json;

use crate::globals::Globals;
use crate::{Result, output};

const EXAMPLES: &str = "\
It prints the name of each mailbox that it removes, and never removes one that holds mail, or a
question of the last 7 days that has had no reply. A mailbox's policy and history go with it.

Examples:
  drift-guard prune --idle 30d --dry-run
  drift-guard prune --idle 30d";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Only those that nobody has sent to or read for this long
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    idle: Duration,

    /// Say what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, globals: &Globals) -> Result {
        let pruned = globals.mailboxes()?.prune(self.idle, self.dry_run)?;
        let (removed, damaged) = (pruned.removed, pruned.damaged);
        for name in &damaged {
            let command = match name.starts_with('-') {
                true => text::command("status --remove", name, ""),
                false => text::command("status", name, " --remove"),
            };
            output::note(format_args!(
                "{name:?} is damaged, and was kept (`{command}` removes it)"
            ));
        }
        let verb = if self.dry_run { "would remove" } else { "removed" };
        let noun = if removed.len() == 1 { "mailbox" } else { "mailboxes" };
        let summary = format!("{verb} {} {noun}", removed.len());
        let printed = if self.json {
            output::print_json(
                &json!({"removed": removed, "damaged": damaged, "dry_run": self.dry_run}),
            )
        } else {
            output::print(removed.iter().map(|name| text::inert(name) + "\n").collect::<String>())
        };
        printed.map_err(|error| error.reword(|cause| format!("{summary}, but {cause}")))?;
        output::note(summary);
        Ok(())
    }
}
