//! `drift-guard compare`

mod input;

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use drift_guard_core::words::parse_duration;
use drift_guard_core::{Overflow, Policy};
use drift_guard_host::Config;
use drift_guard_host::wording::text;
use drift_guard_lab::{
    self as lab, Assumptions, HERMES_VERSION, Mode, Row, Scenario, Timeline, Trace, Traffic,
};
use serde_json::json;

use crate::globals::Globals;
use crate::policy_flags::PolicyFlags;
use crate::{Error, Result, output};

const EXAMPLES: &str = "\
It needs no model and touches no store. The drift-guard rows use the policy file and the flags,
with each overflow policy in turn unless --overflow names one.

Examples:
  drift-guard compare
  drift-guard compare flood --boundary-bytes 32KiB --plot flood.svg
  drift-guard compare --trace chats.jsonl --step-duration 20s --json
  drift-guard log --json | drift-guard compare --trace - --recommend";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A scenario file, - for stdin, or one of status-ping, correction, flood, oversized-batch and
    /// last-call [default: all five]
    scenario: Option<PathBuf>,

    /// Replay recorded traffic instead: the output of `log --json`, or lines such as
    /// {"at": 12.5, "agent": "chat-1", "sender": "ci", "text": "..."}
    #[arg(long, value_name = "FILE", conflicts_with = "scenario")]
    trace: Option<PathBuf>,

    /// Print the drift-guard.toml that suits the trace best, and why. A policy flag fixes its setting
    #[arg(long, requires = "trace", conflicts_with = "scenario")]
    recommend: bool,

    /// Also draw the scenario, or the trace's busiest run, as an SVG timeline
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,

    /// How long each step of the agent takes in a trace [default: 10s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    #[arg(requires = "trace", conflicts_with = "scenario")]
    step_duration: Option<Duration>,

    /// How many steps a run has before its answer, where a trace does not record it [default: 5]
    #[arg(long, value_name = "N", requires = "trace", conflicts_with = "scenario")]
    run_steps: Option<usize>,

    /// How long a message of a trace may wait before it counts as late [default: 1m]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    #[arg(requires = "trace", conflicts_with = "scenario")]
    late_after: Option<Duration>,

    /// Use this agent's section of the policy file, and only its part of a trace
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,

    /// Print JSON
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
        self.check_plot()?;
        let Some(path) = &self.trace else {
            return self.play(&input::scenarios(self.scenario.as_deref())?, &policy);
        };

        let (name, trace) = (input::name_of(path), input::trace(path, self.agent.as_deref())?);
        if let Some(scenario) = self.as_one_run(&name, &trace) {
            return self.play(&[scenario], &policy);
        }
        if self.agent.is_none() && trace.agents().any(|it| config.policy(it) != config.policy("")) {
            output::note(
                "the policy file's [agents] sections are not used (name one with --agent)",
            );
        }
        self.replay(&Traffic::new(&name, trace, self.assumptions())?, &policy)
    }

    fn play(&self, scenarios: &[Scenario], policy: &Policy) -> Result {
        let mut rows: Vec<Row> = Vec::new();
        for scenario in scenarios {
            let later_steer = lab::run(scenario, Mode::LaterSteer, policy);
            for record in lab::run_all(scenario, policy).chain([later_steer]) {
                rows.push(lab::score(scenario, &record?)?);
            }
        }
        let overflows = self.overflows(policy);
        rows.retain(|row| row.policy.is_none_or(|overflow| overflows.contains(&overflow)));
        self.draw(|| Timeline::of_scenario(&scenarios[0], policy))?;
        if self.json {
            // Programs count on the number and the order of `rows`.
            let (later, rows): (Vec<_>, Vec<_>) =
                rows.iter().partition(|row| row.mode == Mode::LaterSteer);
            return output::print_json(&json!({"rows": rows, "later_steer": later}));
        }
        output::print(format!(
            "{}\n\
             interrupt, queue and hermes-steer are a model of Hermes Agent {HERMES_VERSION}. Steer loses mail only when\n\
             tool output is truncated, and Hermes has fixed that since. Held mail waits for the next run.\n\
             Delay is in model calls; 0 is the next request.\n",
            lab::table(scenarios, &rows)
        ))?;
        if self.trace.is_some() {
            output::print(
                "No line names an agent or a run, so this is one long run. --run-steps splits it into runs.\n",
            )?;
        } else if self.scenario.is_none() {
            show_block(&scenarios[0], policy)?;
        }
        Ok(())
    }

    fn replay(&self, traffic: &Traffic, policy: &Policy) -> Result {
        if self.recommend {
            let fixed: Vec<&str> =
                Policy::SETTINGS.iter().copied().filter(|it| self.has_flag(it)).collect();
            let (advice, agent) = (lab::recommend(traffic, policy, &fixed)?, self.agent.as_deref());
            self.draw(|| Timeline::of_traffic(traffic, advice.policy()))?;
            return if self.json {
                output::print_json(&advice.json(agent))
            } else {
                output::print(advice.toml(agent))
            };
        }
        let comparison = traffic.compare(policy, &self.overflows(policy))?;
        self.draw(|| Timeline::of_traffic(traffic, policy))?;
        if self.json {
            return output::print_json(&comparison);
        }
        output::print(format!(
            "{}interrupt, queue and hermes-steer are a model of Hermes Agent {HERMES_VERSION}.\n\
             To choose a policy, add --recommend.\n",
            comparison.table()
        ))
    }

    /// A trace that says nothing of agents or runs is one run, if it is not too long for that.
    fn as_one_run(&self, name: &str, trace: &Trace) -> Option<Scenario> {
        let wants_runs = self.recommend || self.run_steps.is_some() || self.late_after.is_some();
        if wants_runs || trace.names_agents_or_runs() {
            return None;
        }
        Scenario::from_trace(name, trace, self.assumptions().step_duration).ok()
    }

    fn assumptions(&self) -> Assumptions {
        let usual = Assumptions::default();
        Assumptions {
            step_duration: self.step_duration.unwrap_or(usual.step_duration),
            run_steps: self.run_steps.unwrap_or(usual.run_steps),
            late_after: self.late_after.unwrap_or(usual.late_after),
        }
    }

    fn has_flag(&self, setting: &str) -> bool {
        self.policy.0.clone().remove(&setting.replace('_', "-")).is_some()
    }

    fn overflows(&self, policy: &Policy) -> Vec<Overflow> {
        if self.has_flag("overflow") { vec![policy.overflow] } else { Overflow::ALL.to_vec() }
    }

    fn check_plot(&self) -> Result {
        let Some(path) = &self.plot else { return Ok(()) };
        if !path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("svg")) {
            return Err(Error::Usage("the plot is an SVG file (end its name with .svg)".into()));
        }
        if self.scenario.is_none() && self.trace.is_none() {
            return Err(Error::Usage(
                "--plot draws one run (name a scenario, such as flood, or a trace)".into(),
            ));
        }
        Ok(())
    }

    fn draw(&self, timeline: impl FnOnce() -> lab::Result<Timeline>) -> Result {
        let Some(path) = &self.plot else { return Ok(()) };
        fs::write(path, timeline()?.svg()?)
            .map_err(|error| Error::Failed(format!("cannot write {}: {error}", path.display())))
    }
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
