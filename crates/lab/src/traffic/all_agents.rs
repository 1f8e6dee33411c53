//! The traffic of all agents, and what can be said of it before any replay.

use drift_guard_core::words::Span;

use super::Assumptions;
use super::agent::Agent;
use super::runs::Source;
use crate::scenario::{MAX_STEPS, check_step_duration};
use crate::table::{MAX_WIDTH, counted, grouped, one_line, roughly};
use crate::{Error, Result, Trace};

/// Each agent's mail and runs.
#[derive(Debug)]
pub struct Traffic {
    pub(super) name: String,
    pub(crate) agents: Vec<Agent>,
    pub(crate) assumed: Assumptions,
}

impl Traffic {
    /// Works out the runs of each agent that has mail.
    pub fn new(name: &str, trace: Trace, assumed: Assumptions) -> Result<Self> {
        check_step_duration(assumed.step_duration).map_err(Error::input)?;
        if assumed.run_steps > MAX_STEPS {
            return Err(Error::input(format!("--run-steps can be at most {}", grouped(MAX_STEPS))));
        }
        let with_mail = trace.agents.into_iter().filter(|(_, recorded)| !recorded.mail.is_empty());
        let agents = with_mail.map(|(name, recorded)| Agent::new(name, recorded, &assumed));
        Ok(Self { name: name.to_owned(), agents: agents.collect(), assumed })
    }

    /// One line on how much there is.
    pub(crate) fn title(&self) -> String {
        let sum = |count: fn(&Agent) -> usize| self.agents.iter().map(count).sum();
        let times = || self.agents.iter().flat_map(|agent| &agent.mail).map(|mail| mail.at);
        let span = times().max().unwrap_or_default() - times().min().unwrap_or_default();
        format!(
            "{}: {} to {} in {}, over {}",
            one_line(&self.name, MAX_WIDTH / 4),
            counted(sum(|agent| agent.mail.len()), "message"),
            counted(self.agents.len(), "agent"),
            counted(sum(|agent| agent.runs.len()), "run"),
            roughly(span),
        )
    }

    /// What had to be assumed of the runs, a sentence each.
    pub(crate) fn assumptions(&self) -> Vec<String> {
        let Assumptions { step_duration, run_steps, .. } = self.assumed;
        let count = |source| self.agents.iter().filter(|agent| agent.source == source).count();
        let starts = [
            (Source::Reading, "one starts where the log shows that mail was read"),
            (Source::User, "the user's mail starts one"),
            (Source::AnyMail, "no prompt or reading shows one, so any mail starts one"),
        ];
        let mut sentences: Vec<String> = (starts.iter().filter(|(source, _)| count(*source) > 0))
            .map(|(source, rule)| {
                format!("Runs are not recorded for {}: {rule}.", counted(count(*source), "agent"))
            })
            .collect();
        let step = Span(step_duration);
        sentences.push(match sentences.is_empty() {
            true => format!("Where steps are not recorded, each is taken to last about {step} (--step-duration)."),
            false => format!(
                "Such a run is taken to be {} (--run-steps) of {step} (--step-duration), and an answer.",
                counted(run_steps, "step")
            ),
        });
        sentences
    }
}
