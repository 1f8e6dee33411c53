//! A recorded trace: JSON lines, each a message or a moment of a run, with its time.

mod line;
mod notes;
mod time;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use drift_guard_core::Message;
use drift_guard_core::words::{Bytes, quote, suggest};

use crate::label::with_text;
use crate::table::{grouped, roughly};
use crate::{Error, Result};
pub(crate) use line::Mark;
use line::{Content, Line};
use notes::Notes;

/// Times that are further apart were not taken by one clock.
const MAX_SPAN: Duration = Duration::from_secs(3653 * 24 * 3600);
/// The length of a text that a log did not keep, if it kept none.
const USUAL_TEXT_BYTES: usize = 120;
const MAX_MADE_UP_BYTES: usize = 1024;

/// Where each message of a log stands in its agent's mail, by that agent, its number and its time.
type Seen = HashMap<(String, String, Duration), usize>;

/// What was sent to each agent, and when it ran. Times count from the earliest.
#[derive(Debug)]
pub struct Trace {
    /// Lines that name no agent are under the empty name.
    pub(crate) agents: BTreeMap<String, Recorded>,
    notes: Notes,
}

/// One agent's lines, in order of time.
#[derive(Debug, Default)]
pub(crate) struct Recorded {
    pub mail: Vec<Sent>,
    pub marks: Vec<(Duration, Mark)>,
}

#[derive(Debug)]
pub(crate) struct Sent {
    pub at: Duration,
    pub message: Message,
    /// When the real agent read it, if a log says so.
    pub read_at: Option<Duration>,
    pub is_logged: bool,
    lacks_text: bool,
}

impl Trace {
    /// The most bytes of a trace.
    pub const MAX_BYTES: usize = 512 << 20;

    /// The most lines of a trace.
    pub const MAX_LINES: usize = 5_000_000;

    /// Reads a trace, whose lines may be in any order.
    pub fn read(text: &str) -> Result<Self> {
        check_size(text)?;
        let mut trace = Self { agents: BTreeMap::new(), notes: Notes::default() };
        let mut logged = HashMap::new();
        // The earliest and the latest time, each with its line.
        let (mut first, mut last) = ((Duration::MAX, 0), (Duration::ZERO, 0));
        for (number, text) in (1..).zip(text.lines()) {
            let text = text.trim_start_matches('\u{feff}').trim();
            if text.is_empty() {
                continue;
            }
            let line = line::read(text, &mut trace.notes).map_err(|why| Error::at(number, why))?;
            let Some(line) = line else { continue };
            (first, last) = (first.min((line.at, number)), last.max((line.at, number)));
            if last.0 - first.0 > MAX_SPAN {
                let (span, other) = (roughly(last.0 - first.0), first.1.min(last.1));
                let problem = format!(
                    "this is {span} from line {other}, and a trace can cover at most 10 years \
                     (write all times in the same way)"
                );
                return Err(Error::at(number, problem));
            }
            trace.add(line, &mut logged);
        }
        if trace.mail().next().is_none() {
            return Err(Error::input("the trace holds no message"));
        }
        trace.agents.values_mut().for_each(|agent| agent.count_from(first.0));
        trace.make_up_texts();
        Ok(trace)
    }

    /// What was passed over or made up, a sentence each.
    pub fn notes(&self) -> Vec<String> {
        self.notes.sentences()
    }

    /// Whether any line names an agent, or a moment of a run.
    pub fn names_agents_or_runs(&self) -> bool {
        self.agents.iter().any(|(name, agent)| !name.is_empty() || !agent.marks.is_empty())
    }

    /// The agents that it names.
    pub fn agents(&self) -> impl Iterator<Item = &str> {
        self.agents.keys().map(String::as_str).filter(|name| !name.is_empty())
    }

    /// Drops the lines of every other agent. A trace that names no agent is left as it is.
    pub fn keep_only(&mut self, agent: &str) -> Result<()> {
        let names: Vec<&str> = self.agents().collect();
        if names.is_empty() {
            return Ok(());
        }
        if self.agents.get(agent).is_none_or(|found| found.mail.is_empty()) {
            let few = if names.len() <= 20 { &names[..] } else { &[] };
            let hint =
                if few.is_empty() { String::new() } else { format!("; {}", suggest(agent, few)) };
            return Err(Error::input(format!("it has no mail for {}{hint}", quote(agent))));
        }
        self.agents.retain(|name, _| name == agent);
        Ok(())
    }

    fn mail(&self) -> impl Iterator<Item = &Sent> {
        self.agents.values().flat_map(|agent| &agent.mail)
    }

    fn add(&mut self, Line { at, agent, content }: Line, seen: &mut Seen) {
        let agent = agent.unwrap_or_default();
        let (message, logged) = match content {
            Content::Mark(mark) => {
                return self.agents.entry(agent).or_default().marks.push((at, mark));
            }
            Content::Mail { message, logged } => (message, logged),
        };
        let mut sent =
            Sent { at, message, read_at: None, is_logged: logged.is_some(), lacks_text: false };
        if let Some(logged) = logged {
            self.notes.is_log = true;
            (sent.read_at, sent.lacks_text) = (logged.read_at, logged.lacks_text);
            // `log --follow` prints a message again when its fate changes, and two logs may overlap.
            if let Some(&index) = seen.get(&(agent.clone(), logged.seq.clone(), at)) {
                let earlier = &mut self.agents.entry(agent).or_default().mail[index];
                earlier.read_at = earlier.read_at.or(sent.read_at);
                return;
            }
            let index = self.agents.get(&agent).map_or(0, |it| it.mail.len());
            seen.insert((agent.clone(), logged.seq, at), index);
        }
        self.agents.entry(agent).or_default().mail.push(sent);
    }

    /// Gives each text that a log did not keep the median length of those that it kept.
    fn make_up_texts(&mut self) {
        let kept = self.mail().filter(|sent| !sent.lacks_text);
        let mut lengths: Vec<usize> = kept.map(|sent| sent.message.text().len()).collect();
        lengths.sort_unstable();
        let median = lengths.get(lengths.len() / 2).copied();
        let length = median.unwrap_or(USUAL_TEXT_BYTES).min(MAX_MADE_UP_BYTES);
        let mail = self.agents.values_mut().flat_map(|agent| &mut agent.mail);
        for (number, sent) in (1..).zip(mail.filter(|sent| sent.lacks_text)) {
            // No two are alike, since nothing says that they were duplicates.
            sent.message =
                with_text(&sent.message, sent.message.sender(), format!("{number:.<length$}"))
                    .with_question(sent.message.is_question());
            self.notes.made_up = (number, length);
        }
    }
}

impl Recorded {
    fn count_from(&mut self, start: Duration) {
        for sent in &mut self.mail {
            sent.read_at =
                sent.read_at.map(|it| it.clamp(sent.at, sent.at.saturating_add(MAX_SPAN)) - start);
            sent.at -= start;
        }
        self.marks.iter_mut().for_each(|(at, _)| *at -= start);
        self.mail.sort_by_key(|sent| sent.at);
        self.marks.sort_by_key(|(at, _)| *at);
    }
}

fn check_size(text: &str) -> Result<()> {
    let limit = if text.len() > Trace::MAX_BYTES {
        Bytes(Trace::MAX_BYTES).to_string()
    } else if text.lines().nth(Trace::MAX_LINES).is_some() {
        format!("{} lines", grouped(Trace::MAX_LINES))
    } else {
        return Ok(());
    };
    Err(Error::input(format!("a trace can have at most {limit} (give fewer days or agents)")))
}
