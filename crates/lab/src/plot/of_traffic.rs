//! The timeline of the busiest run in some traffic.

use std::cmp::Reverse;
use std::time::Duration;

use drift_guard_core::Policy;

use super::timeline::{Bar, Journey, Lane, Timeline, Work, contestants};
use crate::table::{counted, roughly};
use crate::traffic::replay::replay;
use crate::{Error, Result, Traffic};

/// More steps than this could not be told apart, so the others are drawn as part of a tool.
const MAX_STEPS_DRAWN: usize = 1000;

impl Timeline {
    /// Draws the run during which most messages arrived, and the extra turns that follow it.
    pub fn of_traffic(traffic: &Traffic, policy: &Policy) -> Result<Self> {
        let runs = traffic.agents.iter().flat_map(|agent| {
            agent.runs.iter().enumerate().map(move |(index, run)| {
                (agent, index, run, agent.sent_before(run.start)..agent.sent_before(run.end))
            })
        });
        let busiest = runs.min_by_key(|(.., sent)| Reverse(sent.len()));
        let (agent, index, run, sent) =
            busiest.ok_or_else(|| Error::input("there is no run to draw"))?;
        let seconds = |time: Duration| (time - run.start).as_secs_f64();
        let bar = |work, from, to| Bar { work, from: seconds(from), to: seconds(to) };

        let mut steps = vec![bar(Work::Tool, run.start, run.end)];
        let drawn =
            (0..run.last).step_by(run.last.div_ceil(MAX_STEPS_DRAWN).max(1)).chain([run.last]);
        steps.extend(drawn.map(|call| bar(Work::Model, run.sent(call), run.answered(call))));

        let mut lanes = Vec::new();
        for (mode, policy, name) in contestants(policy) {
            let replayed = replay(agent, None, (mode, &policy), &traffic.assumed)?;
            let (mut bars, mut busy_until) = (steps.clone(), run.end);
            for &(from, to) in replayed.extra_calls.iter().filter(|(from, _)| *from >= run.start) {
                let next_run = agent.runs.get(index + 1).map_or(Duration::MAX, |next| next.start);
                if from > busy_until || from >= next_run {
                    break;
                }
                bars.push(bar(Work::ExtraCall, from, to));
                busy_until = busy_until.max(to);
            }
            let messages = sent.clone().map(|index| Journey {
                sender: agent.mail[index].message.sender().to_owned(),
                sent: seconds(agent.mail[index].at),
                read: replayed.readings[index].map(|read| seconds(read.at)),
                outcome: replayed.outcomes[index],
            });
            let shown =
                replayed.requests.iter().filter(|(at, _)| (run.start..busy_until).contains(at));
            let largest_request = shown.map(|&(_, bytes)| bytes).max().unwrap_or(0);
            lanes.push(Lane { name, bars, messages: messages.collect(), largest_request });
        }
        let whose =
            if agent.name.is_empty() { String::new() } else { format!(" of {}", agent.name) };
        let (count, start) = (counted(sent.len(), "message"), roughly(run.start));
        Ok(Self {
            title: format!("The busiest run{whose}: {count}, {start} into the trace"),
            lanes,
        })
    }
}
