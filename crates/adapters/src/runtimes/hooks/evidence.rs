//! Deciding, at a later event, whether the model has read the block that a hook gave its agent.
//!
//! No agent acknowledges a hook, and each may drop its text. So the agent's transcript decides. Only
//! where there is none does the order of the events have to do.

use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

use super::agent::CodingAgent;
use super::event::Event;
use super::moment::Moment;
use super::transcript::{self, Progress, ProviderError, Trace};

/// Claude Code writes its transcript ten times a second.
const TRANSCRIPT_WAIT: Duration = Duration::from_secs(1);
const TRANSCRIPT_POLL: Duration = Duration::from_millis(10);

/// An agent may hold a block back over the answer under way and the next, as it does for a prompt
/// typed during a run, or for a hook in the background. After one more, it has lost the block.
const MAX_ANSWERS_WITHOUT: usize = 2;

/// When and where a block was handed over. It is stored with the batch.
#[derive(Debug, Deserialize, Serialize)]
pub(super) struct Handover {
    /// The next event can come from another program, which has taken over the name.
    agent: String,
    session: Option<String>,
    run: Option<String>,
    fingerprint: Option<u64>,
    after_tools: bool,
    is_wake: bool,
    transcript: PathBuf,
    /// How long the transcript was.
    start: u64,
    time: SystemTime,
}

#[derive(Debug)]
pub(super) enum Verdict {
    Read,
    /// The request that holds the block may be still to come, or under way.
    Open,
    /// No answer to it can be expected any more.
    Unanswered(Option<ProviderError>),
}

impl Handover {
    pub fn at(event: &Event) -> Self {
        let transcript = event.transcript().unwrap_or_default();
        Self {
            agent: event.agent.name.to_owned(),
            session: event.session().map(str::to_owned),
            run: event.run().map(str::to_owned),
            fingerprint: event.fingerprint,
            after_tools: matches!(event.moment, Moment::AfterTools | Moment::AfterSubagent),
            is_wake: event.moment == Moment::Stop,
            start: transcript::length(&transcript).unwrap_or(0),
            transcript,
            time: SystemTime::now(),
        }
    }

    /// What `event`, a later one, and the transcript show of `block`.
    pub fn judge(&self, event: &Event, block: &str) -> Verdict {
        let Ok(agent) = CodingAgent::named(&self.agent) else { return Verdict::Unanswered(None) };
        if agent.reports_requests && self.is_in_session_of(event) {
            return match event.follows_an_answer() {
                true => Verdict::Read,
                false => Verdict::Unanswered(event.reported_error()),
            };
        }
        // Codex trims a wake.
        let block = block.trim_end();
        let trace = self.trace(agent, event, block);
        if trace.progress == Progress::Read {
            return Verdict::Read;
        }
        let has_transcript = trace.progress != Progress::Unknown;
        let is_open = match event.moment {
            // The end of an earlier session can be reported late.
            moment if !self.is_in_session_of(event) => moment == Moment::End,
            _ if self.is_at(event) => true,
            _ if trace.progress == Progress::Dropped => false,
            _ if trace.answers_without > MAX_ANSWERS_WITHOUT => false,
            _ if !has_transcript && self.is_answered_by(event) => return Verdict::Read,
            Moment::Prompt if event.is_wake_as_prompt() => self.is_wake,
            Moment::Prompt => event.run().is_some() && event.run() == self.run.as_deref(),
            Moment::Start { .. } => has_transcript && event.starts_from("compact"),
            Moment::Stop | Moment::End => false,
            _ => true,
        };
        if is_open {
            return Verdict::Open;
        }
        Verdict::Unanswered(trace.error.or_else(|| (agent.reported_error)(block, self.time)))
    }

    /// Whether the transcript, to which no more will be added, shows an answer to `block`.
    pub fn was_answered(&self, block: &str) -> bool {
        let mut records = transcript::records(&self.transcript, self.start);
        CodingAgent::named(&self.agent)
            .is_ok_and(|it| (it.trace)(&mut records, block.trim_end()).progress == Progress::Read)
    }

    fn is_in_session_of(&self, event: &Event) -> bool {
        self.session.as_deref() == event.session()
    }

    /// Whether `event` is the one that got the block, which a hook that is installed twice sees again.
    fn is_at(&self, event: &Event) -> bool {
        // The stop that ends a wake says so.
        let is_first_stop = self.is_wake && event.fields["stop_hook_active"] == false;
        (is_first_stop && event.moment == Moment::Stop && event.run() == self.run.as_deref())
            || (self.fingerprint.is_some() && self.fingerprint == event.fingerprint)
    }

    /// Whether `event` follows the answer to a later request, and is no parallel call.
    fn is_answered_by(&self, event: &Event) -> bool {
        let may_be_parallel =
            self.after_tools && event.moment != Moment::Stop && !event.agent.reports_whole_batches;
        event.follows_an_answer() && !may_be_parallel
    }

    fn trace(&self, agent: &CodingAgent, event: &Event, block: &str) -> Trace {
        // Two stops in a row can look alike.
        let expects_answer = self.is_in_session_of(event)
            && self.is_answered_by(event)
            && (!self.is_at(event) || event.fields["stop_hook_active"] == true);
        let may_be_behind = agent.writes_transcript_late
            && expects_answer
            && transcript::length(&self.transcript).is_some();
        let deadline = Instant::now() + TRANSCRIPT_WAIT;
        loop {
            let is_last_look = !may_be_behind || Instant::now() > deadline;
            let trace =
                (agent.trace)(&mut transcript::records(&self.transcript, self.start), block);
            if is_last_look || trace.progress == Progress::Read {
                return trace;
            }
            thread::sleep(TRANSCRIPT_POLL);
        }
    }
}
