//! The scripted agent loop. It is the same for every mode; only the handling of mail differs.

mod handler;
pub(crate) mod hermes;
mod mailbox;
pub(crate) mod senders;
pub(crate) mod truncate;

use std::iter::Peekable;
use std::slice;

use drift_guard_core::{Overflow, Policy};
use serde_json::{Value, json};

use crate::transcript::user_message;
use crate::{Arrival, Mode, Record, Request, Result, Scenario};
use handler::Handler;

const TOOL_NAME: &str = "work";

/// Plays a scenario in one mode. `policy` matters only to [`Mode::DriftGuard`].
pub fn run(scenario: &Scenario, mode: Mode, policy: &Policy) -> Result<Record> {
    let (mut handler, policy): (Box<dyn Handler<'_>>, _) = match mode {
        Mode::DriftGuard => (Box::new(mailbox::DriftGuard::new(policy)?), Some(policy.overflow)),
        _ => (Box::new(hermes::Hermes::new(mode)), None),
    };
    let agent = Agent {
        scenario,
        handler: &mut *handler,
        arrivals: scenario.arrivals.iter().peekable(),
        messages: vec![user_message(&scenario.prompt)],
        requests: Vec::new(),
    };
    let requests = agent.work()?;
    Ok(Record { mode, policy, requests, outcomes: handler.outcomes()? })
}

/// Plays a scenario in each mode of Hermes 0.19.0, and under `base` with each overflow policy. The
/// runs are made one at a time, since a record can be large.
pub fn run_all(scenario: &Scenario, base: &Policy) -> impl Iterator<Item = Result<Record>> {
    let others =
        [Mode::Interrupt, Mode::Queue, Mode::HermesSteer].map(|mode| (mode, base.overflow));
    let ours = Overflow::ALL.iter().map(|&overflow| (Mode::DriftGuard, overflow));
    let contestants = others.into_iter().chain(ours);
    contestants.map(|(mode, overflow)| run(scenario, mode, &base.clone().with_overflow(overflow)))
}

struct Agent<'a, 'h> {
    scenario: &'a Scenario,
    handler: &'h mut dyn Handler<'a>,
    arrivals: Peekable<slice::Iter<'a, Arrival>>,
    messages: Vec<Value>,
    requests: Vec<Request>,
}

impl Agent<'_, '_> {
    fn work(mut self) -> Result<Vec<Request>> {
        let scenario = self.scenario;
        for (step, script) in (1..).zip(&scenario.steps) {
            self.call_model(step)?;
            self.run_tools(step, &script.results)?;
        }
        let answer = scenario.steps.len() + 1;
        let end = scenario.start_of(answer + 1, None);
        loop {
            self.call_model(answer)?;
            self.messages.push(json!({"role": "assistant", "content": "Done."}));
            if !self.handler.next_turn(&mut self.messages, end)? {
                return Ok(self.requests);
            }
        }
    }

    /// Sends the request, and sends it again if an interrupt cancels it.
    fn call_model(&mut self, step: usize) -> Result<()> {
        loop {
            let kept = self.requests.last().map_or(0, |last| last.kept + last.messages.len());
            self.requests.push(Request { kept, messages: self.messages[kept..].to_vec() });
            self.let_mail_arrive(step, None)?;
            if !self.handler.interrupts() {
                return Ok(());
            }
            self.handler.next_turn(&mut self.messages, self.scenario.start_of(step, None))?;
        }
    }

    fn run_tools(&mut self, step: usize, script: &[String]) -> Result<()> {
        let mut results = Vec::with_capacity(script.len());
        for (tool, scripted) in (1..).zip(script) {
            let skipped = self.handler.interrupts();
            self.let_mail_arrive(step, Some(tool))?;
            let mut result = if skipped { hermes::skipped(TOOL_NAME) } else { scripted.clone() };
            truncate::one_result(&mut result);
            self.handler.after_tool(&mut result);
            results.push(result);
        }
        truncate::batch(&mut results);

        let id = |tool: usize| format!("call_{step}_{tool}");
        let function = json!({"name": TOOL_NAME, "arguments": "{}"});
        let calls: Vec<Value> = (1..=script.len())
            .map(|tool| json!({"id": id(tool), "type": "function", "function": function}))
            .collect();
        self.messages.push(json!({"role": "assistant", "content": null, "tool_calls": calls}));
        self.messages.extend((1..).zip(results).map(
            |(tool, result)| json!({"role": "tool", "tool_call_id": id(tool), "content": result}),
        ));

        let now = self.scenario.start_of(step + 1, None);
        if self.handler.interrupts() {
            self.messages.push(json!({"role": "assistant", "content": hermes::INTERRUPTED}));
            return self.handler.next_turn(&mut self.messages, now).map(drop);
        }
        self.handler.at_boundary(&mut self.messages, now)
    }

    fn let_mail_arrive(&mut self, step: usize, tool: Option<usize>) -> Result<()> {
        while let Some(arrival) =
            self.arrivals.next_if(|next| (next.step, next.tool) <= (step, tool))
        {
            self.handler.arrive(arrival)?;
        }
        Ok(())
    }
}
