//! When an agent runs. It is the same in every mode, so that any other model call is an extra one.

use std::time::Duration;

use drift_guard_core::Kind;

use super::Assumptions;
use crate::trace::{Mark, Recorded, Sent};

const SHORTEST: Duration = Duration::from_millis(1);

/// Model calls, numbered from 0. A tool follows each but the last, and takes as long as that call.
#[derive(Debug)]
pub(crate) struct Run {
    pub start: Duration,
    pub end: Duration,
    /// The number of the call that gives the answer.
    pub last: usize,
    /// When each call after the first was made. Empty if they are evenly spaced.
    steps: Vec<Duration>,
}

impl Run {
    /// When a call's request goes out.
    pub fn sent(&self, call: usize) -> Duration {
        match call.checked_sub(1).and_then(|step| self.steps.get(step)) {
            Some(&at) => at,
            None => {
                let halves = 2 * self.last as u128 + 1;
                let nanos = (self.end - self.start).as_nanos() * 2 * call as u128 / halves;
                self.start + Duration::from_nanos_u128(nanos)
            }
        }
    }

    pub fn answered(&self, call: usize) -> Duration {
        if call == self.last { self.end } else { (self.sent(call) + self.sent(call + 1)) / 2 }
    }

    /// The latest call that has been made by `time`.
    pub fn call_at(&self, time: Duration) -> usize {
        let (mut made, mut not_made) = (0, self.last + 1);
        while not_made - made > 1 {
            let middle = made.midpoint(not_made);
            *(if self.sent(middle) <= time { &mut made } else { &mut not_made }) = middle;
        }
        made
    }

    fn between(
        start: Duration,
        end: Duration,
        steps: Vec<Duration>,
        assumed: &Assumptions,
    ) -> Self {
        let end = end.max(start + SHORTEST);
        let fitting = (end - start).as_nanos() / assumed.step_duration.as_nanos();
        let last = if steps.is_empty() { fitting as usize } else { steps.len() };
        Self { start, end, last, steps }
    }
}

/// How an agent's runs are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Marks,
    /// A log shows when mail was read.
    Reading,
    /// The user's mail starts a run.
    User,
    /// Nothing else tells, so any mail starts one.
    AnyMail,
}

pub(super) fn of(agent: &Recorded, assumed: &Assumptions) -> (Vec<Run>, Source) {
    if !agent.marks.is_empty() {
        return (from_marks(agent, assumed), Source::Marks);
    }
    let starts_run = |sent: &Sent| match sent.read_at {
        _ if !sent.is_logged && sent.message.kind() == Kind::User => Some(sent.at),
        Some(read) if read - sent.at < assumed.step_duration => Some(sent.at),
        read => read,
    };
    let mut starts: Vec<Duration> = agent.mail.iter().filter_map(starts_run).collect();
    let source = match agent.mail.iter().any(|sent| sent.read_at.is_some()) {
        true => Source::Reading,
        false if starts.is_empty() => Source::AnyMail,
        false => Source::User,
    };
    if starts.is_empty() {
        starts.extend(agent.mail.iter().map(|sent| sent.at));
    }
    starts.sort_unstable();
    let mut runs: Vec<Run> = Vec::new();
    for start in starts {
        if runs.last().is_none_or(|run| run.end <= start) {
            runs.push(Run::between(start, start + assumed.run_length(), Vec::new(), assumed));
        }
    }
    (runs, source)
}

/// A trace may begin or end in the middle of a run, and a run that crashed has no end.
fn from_marks(agent: &Recorded, assumed: &Assumptions) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    let mut marks = agent.marks.iter().copied().peekable();
    while let Some(&(at, mark)) = marks.peek() {
        let start = match runs.last() {
            None if mark != Mark::Start => agent.mail.first().map_or(at, |sent| sent.at.min(at)),
            None => at,
            Some(_) if marks.next_if(|it| it.1 == Mark::End).is_some() => continue,
            Some(previous) => at.max(previous.end),
        };
        marks.next_if(|it| it.1 == Mark::Start);
        let mut steps = Vec::new();
        while let Some((at, _)) = marks.next_if(|it| it.1 == Mark::Step) {
            steps.extend((at > start).then_some(at));
        }
        let latest = steps.last().copied();
        let assumed_end = latest.map_or(start + assumed.run_length(), |it| it + assumed.call());
        let end = match marks.next_if(|it| it.1 == Mark::End) {
            Some((at, _)) => at,
            None => marks.peek().map_or(assumed_end, |next| next.0.min(assumed_end)),
        };
        runs.push(Run::between(start, end, steps, assumed));
    }
    runs
}
