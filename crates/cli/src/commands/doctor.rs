//! `drift-guard doctor`.

use std::path::Path;

use drift_guard_host::doctor::{Doctor, Finding, Level};
use drift_guard_host::wording::text;
use serde_json::json;

use crate::globals::Globals;
use crate::{Error, Result, output};

const NOTES: &str = "\
Run it where you start the agent, with the same variables. It changes nothing and takes no mail.
It exits with 1 if it finds a problem.

Examples:
  drift-guard doctor
  drift-guard doctor codex
  drift-guard doctor reviewer --json";

#[derive(Debug, clap::Args)]
#[command(after_help = NOTES)]
pub struct Args {
    /// A mailbox, or a coding agent such as codex [default: each coding agent in this directory]
    agent: Option<String>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, globals: &Globals, called_as: &Path) -> Result {
        let doctor = Doctor::new(called_as, globals.store.as_deref(), globals.config.as_deref())?;
        let findings = doctor.examine(self.agent.as_deref())?;
        let problems = findings.iter().filter(|it| it.level == Level::Problem).count();
        if self.json {
            output::print_json(&json!({"problems": problems, "findings": findings}))?;
        } else {
            output::print(findings.iter().map(lines).collect::<String>())?;
        }
        if problems == 0 {
            return Ok(());
        }
        Err(Error::Failed(format!("found {}", text::count(problems, "problem"))))
    }
}

fn lines(finding: &Finding) -> String {
    let level = match finding.level {
        Level::Ok => "ok",
        Level::Problem => "problem",
        _ => "note",
    };
    let line =
        |label, words: &str| format!("{label:7} {}\n", text::without_markers(&text::inert(words)));
    let cure = finding.cure.iter().map(|cure| line("", &format!("cure: {cure}")));
    line(level, &format!("{}: {}", finding.subject, finding.cause)) + &cure.collect::<String>()
}
