//! A scenario's timeline, from the requests that its rows are scored by.

use drift_guard_core::Policy;

use super::timeline::{Bar, Journey, Lane, Timeline, Work, contestants};
use crate::reading::{Reading, is_thrown_away};
use crate::score::mail_bytes;
use crate::{Record, Request, Result, Scenario, run};

impl Timeline {
    /// Plays `scenario` in each mode.
    pub fn of_scenario(scenario: &Scenario, policy: &Policy) -> Result<Self> {
        let lanes = contestants(policy).into_iter();
        let lanes =
            lanes.map(|(mode, policy, name)| lane(scenario, &run(scenario, mode, &policy)?, name));
        let title = match scenario.about.as_str() {
            "" => scenario.name.clone(),
            about => format!("{}: {about}", scenario.name),
        };
        Ok(Self { title, lanes: lanes.collect::<Result<_>>()? })
    }
}

fn lane(scenario: &Scenario, record: &Record, name: [String; 2]) -> Result<Lane> {
    let reading = Reading::of(record)?;
    let mut results = reading.last.iter().filter(|message| message["role"] == "tool");
    let mut bars: Vec<Bar> = Vec::new();
    // The bar of each request, and the bars of each step's first request and first tool.
    let (mut requests, mut steps) = (Vec::new(), Vec::<(usize, usize)>::new());
    for (index, &step) in reading.steps.iter().enumerate() {
        let tools = scenario.steps.get(step - 1).map_or(0, |step| step.results.len());
        let length = scenario.step_duration.as_secs_f64() / (tools.max(1) + 1) as f64;
        let is_first = steps.len() < step;
        if is_first {
            steps.push((bars.len(), 0));
        }
        requests.push(bars.len());
        steps[step - 1].1 = bars.len() + 1;
        let was_answered = reading.steps.get(index + 1) != Some(&step);
        let tools = results.by_ref().take(if was_answered { tools } else { 0 });
        let tools = tools.map(|it| if is_thrown_away(it) { Work::SkippedTool } else { Work::Tool });
        for work in [if is_first { Work::Model } else { Work::ExtraCall }].into_iter().chain(tools)
        {
            let from = bars.last().map_or(0.0, |bar| bar.to);
            bars.push(Bar { work, from, to: from + length });
        }
    }

    let fates = reading.delays(scenario, &record.outcomes).into_iter().zip(&record.outcomes);
    let messages = scenario.arrivals.iter().zip(fates).map(|(arrival, (delay, &outcome))| {
        let (first_request, first_tool) = steps[arrival.step - 1];
        let during = bars[arrival.tool.map_or(first_request, |tool| first_tool + tool - 1)];
        Journey {
            sender: arrival.message.sender().to_owned(),
            sent: during.from.midpoint(during.to),
            read: delay.map(|delay| bars[requests[reading.first_chance(arrival) + delay]].from),
            outcome,
        }
    });
    let new_mail = |request: &Request| mail_bytes(&request.messages, scenario);
    let largest_request = record.requests.iter().map(new_mail).max().unwrap_or(0);
    Ok(Lane { name, messages: messages.collect(), bars, largest_request })
}
