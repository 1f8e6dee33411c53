//! `drift-guard compare`

use std::path::{Path, PathBuf};
use std::time::Duration;

use drift_guard_core::Policy;
use drift_guard_core::words::{parse_duration, quote, suggest};
use drift_guard_host::Config;
use drift_guard_host::wording::text;
use drift_guard_lab::{self as lab, HERMES_VERSION, Mode, Row, Scenario};
use serde_json::json;

use crate::globals::Globals;
use crate::input::Source;
use crate::policy_flags::PolicyFlags;
use crate::{Error, Result, output};

const EXAMPLES: &str = "\
It needs no model and touches no store. The drift-guard rows use the policy file and the flags,
with each overflow policy in turn unless --overflow names one.

Examples:
  drift-guard compare
  drift-guard compare flood --boundary-bytes 32KiB
  drift-guard compare --trace arrivals.jsonl --step-duration 20s --json";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A scenario file, - for stdin, or one of status-ping, correction, flood, oversized-batch and
    /// last-call [default: all five]
    scenario: Option<PathBuf>,

    /// Replay recorded arrivals instead, one a line: {"at": 12.5, "sender": "ci", "text": "..."}
    #[arg(long, value_name = "FILE", conflicts_with = "scenario")]
    trace: Option<PathBuf>,

    /// How long each step of the agent takes in a trace [default: 10s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    #[arg(requires = "trace", conflicts_with = "scenario")]
    step_duration: Option<Duration>,

    /// Use this agent's section of the policy file
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,

    /// Print the rows as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    policy: PolicyFlags,
}

impl Args {
    pub fn run(self, globals: &Globals) -> Result {
        let config = Config::find(globals.config.as_deref())
            .map_err(|error| Error::Usage(error.to_string()))?;
        let policy = config.policy(self.agent.as_deref().unwrap_or_default());
        let policy = self.policy.0.over(policy)?.unwrap_or_default();
        policy.validate()?;
        let scenarios = self.scenarios()?;

        let mut rows: Vec<Row> = Vec::new();
        for scenario in &scenarios {
            for record in lab::run_all(scenario, &policy) {
                rows.push(lab::score(scenario, &record?)?);
            }
        }
        if self.policy.0.clone().remove("overflow").is_some() {
            rows.retain(|row| row.policy.is_none_or(|overflow| overflow == policy.overflow));
        }
        if self.json {
            return output::print_json(&json!({"rows": rows}));
        }
        output::print(format!(
            "{}\n\
             interrupt, queue and hermes-steer are a model of Hermes Agent {HERMES_VERSION}. Steer loses mail only when\n\
             tool output is truncated, and Hermes has fixed that since. Held mail waits for the next run.\n\
             Delay is in model calls; 0 is the next request.\n",
            lab::table(&scenarios, &rows)
        ))?;
        if self.scenario.is_none() && self.trace.is_none() {
            show_block(&scenarios[0], &policy)?;
        }
        Ok(())
    }

    fn scenarios(&self) -> Result<Vec<Scenario>> {
        if let Some(path) = &self.trace {
            let step_duration = self.step_duration.unwrap_or(Scenario::DEFAULT_STEP_DURATION);
            return Ok(vec![read(path, |name, text| {
                Scenario::from_trace(name, text, step_duration)
            })?]);
        }
        let Some(path) = &self.scenario else { return Ok(Scenario::built_ins()) };
        let word = path.to_string_lossy();
        if let Some(built_in) = Scenario::built_in(&word).filter(|_| !path.is_file()) {
            return Ok(vec![built_in]);
        }
        if path.extension().is_some_and(|ending| ending == "jsonl") {
            return Err(Error::Usage(format!("{word} looks like a trace (put --trace before it)")));
        }
        if word != "-" && !word.contains(['.', '/']) && !path.exists() {
            let built_ins = Scenario::built_ins();
            let names: Vec<&str> = built_ins.iter().map(|scenario| &*scenario.name).collect();
            let (name, hint) = (quote(&word), suggest(&word, &names));
            return Err(Error::Usage(format!("{name} is no file or built-in scenario; {hint}")));
        }
        Ok(vec![read(path, Scenario::from_toml)?])
    }
}

fn read(path: &Path, parse: impl Fn(&str, &str) -> lab::Result<Scenario>) -> Result<Scenario> {
    let source = Source::named(path);
    let name = match source {
        Source::Stdin => source.to_string().into(),
        Source::File(path) => path.file_stem().unwrap_or_default().to_string_lossy(),
    };
    parse(&name, &source.decode(&source.read()?)?)
        .map_err(|error| Error::Usage(format!("{source}: {error}")))
}

fn show_block(scenario: &Scenario, policy: &Policy) -> Result {
    let record = lab::run(scenario, Mode::DriftGuard, policy)?;
    let Some((role, content)) = lab::first_block(&record) else { return Ok(()) };
    let lines: String =
        content.lines().map(|line| format!("    {}\n", text::inert(line))).collect();
    output::print(format!(
        "\nThe {role} message that carried the mail in {} ({{m1}} is how compare finds it):\n\n{lines}",
        scenario.name
    ))
}
