//! The agent's days: its runs, the idle time between them, and the extra turns that mail causes.

use std::time::Duration;

use drift_guard_core::Policy;

use super::Assumptions;
use super::agent::Agent;
use super::hermes::Hermes;
use super::mailbox::DriftGuard;
use super::reach::Reach;
use super::reader::{Carried, Moment, Reader};
use super::runs::{Run, Source};
use crate::{Mode, Outcome, Result};

/// What happened from one of an agent's pauses to a later one.
#[derive(Default)]
pub(crate) struct Replayed {
    /// The index of the agent's first message in it.
    pub first: usize,
    pub outcomes: Vec<Outcome>,
    pub readings: Vec<Option<Read>>,
    /// All model calls.
    pub calls: usize,
    /// When each extra one began and ended.
    pub extra_calls: Vec<(Duration, Duration)>,
    /// Each request that had new mail: when it was sent, and the bytes of that mail.
    pub requests: Vec<(Duration, usize)>,
    pub stalled: Duration,
    pub reach: Reach,
    /// The pause at which it stopped, unless it went on to the end of the trace.
    pub stopped_at: Option<usize>,
}

#[derive(Clone, Copy)]
pub(crate) struct Read {
    pub at: Duration,
    /// How many requests went out without the message.
    pub delay: usize,
}

/// Replays `agent` from pause `from` to the first pause at which nothing is left over, or with
/// `None` from start to end.
pub(crate) fn replay(
    agent: &Agent,
    from: Option<usize>,
    (mode, policy): (Mode, &Policy),
    assumed: &Assumptions,
) -> Result<Replayed> {
    if mode != Mode::DriftGuard {
        return Replay::new(agent, &mut Hermes::new(mode), assumed).play(from);
    }
    let has_run_before = from.is_some_and(|pause| pause > 0);
    let mut reader = DriftGuard::new(policy, agent.source == Source::Marks, has_run_before)?;
    let mut replayed = Replay::new(agent, &mut reader, assumed).play(from)?;
    (replayed.reach, replayed.stalled) = reader.finish();
    Ok(replayed)
}

struct Replay<'a, 'r> {
    agent: &'a Agent,
    reader: &'r mut dyn Reader<'a>,
    /// How long an extra model call takes.
    call: Duration,
    /// For each message that has arrived, how many calls had been made by then.
    calls_before: Vec<usize>,
    replayed: Replayed,
}

impl<'a, 'r> Replay<'a, 'r> {
    fn new(agent: &'a Agent, reader: &'r mut dyn Reader<'a>, assumed: &Assumptions) -> Self {
        let (calls_before, replayed) = Default::default();
        Self { agent, reader, call: assumed.call(), calls_before, replayed }
    }

    fn play(mut self, from: Option<usize>) -> Result<Replayed> {
        let Agent { runs, pauses, .. } = self.agent;
        let start = pauses[from.unwrap_or(0)];
        self.replayed.first = start.mail;
        let start_of = |run: usize| runs.get(run).map_or(Duration::MAX, |run| run.start);
        let mut pause = from.map_or(pauses.len(), |from| from + 1);
        self.idle_until(start_of(start.run))?;
        for (next, run) in (start.run + 1..).zip(&runs[start.run..]) {
            self.work(run)?;
            let was_extended = self.extra_turns(Moment::End, run.end, start_of(next))?;
            if pauses.get(pause).is_some_and(|it| it.run == next) {
                if !was_extended && self.reader.is_empty()? {
                    self.replayed.stopped_at = Some(pause);
                    break;
                }
                pause += 1;
            }
            self.idle_until(start_of(next))?;
        }
        self.replayed.outcomes = self.reader.outcomes()?;
        Ok(self.replayed)
    }

    fn idle_until(&mut self, next_run: Duration) -> Result<()> {
        while let Some(now) = self.next_arrival().filter(|&at| at <= next_run) {
            self.arrive_while(|at| at == now)?;
            self.extra_turns(Moment::Idle, now, next_run)?;
        }
        Ok(())
    }

    /// Calls the model for as long as the reader asks for that. Returns whether it did at all.
    fn extra_turns(
        &mut self,
        mut moment: Moment,
        mut now: Duration,
        next_run: Duration,
    ) -> Result<bool> {
        let before = self.replayed.calls;
        loop {
            let mut carried =
                if moment == Moment::End { self.reader.take(moment, now)? } else { None };
            // Mail just before a recorded start is most likely what caused that run.
            if carried.is_none() && next_run - now > self.call {
                carried = self.reader.take(Moment::Idle, now)?;
            }
            if carried.is_none() {
                return Ok(self.replayed.calls > before);
            }
            let end = next_run.min(now + self.call);
            self.replayed.extra_calls.push((now, end));
            self.request(carried, now);
            self.arrive_while(|at| at < end)?;
            (moment, now) = (Moment::End, end);
        }
    }

    fn work(&mut self, run: &Run) -> Result<()> {
        let carried = self.reader.take(Moment::Start, run.start)?;
        self.request(carried, run.start);
        let mut call = 0;
        loop {
            // Steps in which nothing can happen are only counted, so a run may be of any length.
            if !self.reader.may_take() {
                let next = self.next_arrival().map_or(run.last, |at| run.call_at(at)).max(call);
                self.replayed.calls += next - call;
                call = next;
            }
            // One cancelled call serves all the mail that came during it, which favours Hermes.
            let answered = run.answered(call);
            if let Some(now) = self.arrive_while(|at| at < answered)?
                && let Some(carried) = self.reader.take(Moment::Thinking, now)?
            {
                self.replayed.extra_calls.push((now, answered));
                self.request(Some(carried), now);
            }
            if call == run.last {
                return Ok(());
            }
            call += 1;
            let now = run.sent(call);
            self.arrive_while(|at| at < now)?;
            let carried = self.reader.take(Moment::Tools, now)?;
            self.request(carried, now);
        }
    }

    fn request(&mut self, carried: Option<Carried>, now: Duration) {
        if let Some(Carried { messages, bytes }) = carried {
            for index in messages {
                let delay = self.replayed.calls - self.calls_before[index];
                self.replayed.readings[index] = Some(Read { at: now, delay });
            }
            self.replayed.requests.push((now, bytes));
        }
        self.replayed.calls += 1;
    }

    fn next_arrival(&self) -> Option<Duration> {
        self.agent.mail.get(self.replayed.first + self.calls_before.len()).map(|mail| mail.at)
    }

    /// Returns the time of the last message that arrived, if any did.
    fn arrive_while(&mut self, is_due: impl Fn(Duration) -> bool) -> Result<Option<Duration>> {
        let (agent, mut last) = (self.agent, None);
        let coming = &agent.mail[self.replayed.first + self.calls_before.len()..];
        for mail in coming.iter().take_while(|mail| is_due(mail.at)) {
            self.reader.arrive(mail)?;
            self.calls_before.push(self.replayed.calls);
            self.replayed.readings.push(None);
            last = Some(mail.at);
        }
        Ok(last)
    }
}
