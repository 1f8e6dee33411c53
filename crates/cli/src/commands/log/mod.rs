//! `drift-guard log`

pub mod follow;
pub mod lines;
mod printer;

use std::io::{self, IsTerminal};

use drift_guard_core::{LogQuery, Logged, Timestamp};
use drift_guard_host::Mailboxes;
use drift_guard_host::wording::when;

use crate::globals::Globals;
use crate::{Error, Result, output};
use lines::{Line, Lines};
use printer::Printer;

/// How many messages a terminal gets without `--limit`.
const PAGE: usize = 100;

const EXAMPLES: &str = "\
A TIME is a time ago (10m, '2 hours ago'), a time of today (14:30), a date (yesterday, 2026-03-01,
'1 Mar 2026'), or a date and a time. It is local unless it has an offset.

Examples:
  drift-guard log
  drift-guard log coder --from ci --since 2h
  drift-guard log --follow --json | jq -r 'select(.fate == \"delivered\") | .text'";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Only the mail to this agent
    agent: Option<String>,

    /// Only this sender's mail; may be repeated
    #[arg(long = "from", value_name = "NAME")]
    senders: Vec<String>,

    /// Only what was sent at this time or later
    #[arg(long, value_name = "TIME", value_parser = when::parse)]
    since: Option<Timestamp>,

    /// Only what was sent before this time
    #[arg(long, value_name = "TIME", value_parser = when::parse, conflicts_with = "follow")]
    until: Option<Timestamp>,

    /// Only the newest N messages [default: all, but 100 on a terminal]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,

    /// Go on, with a line each time that a message is sent, is edited or reaches its final fate
    #[arg(short, long)]
    follow: bool,

    /// Print a line of JSON for each message
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, globals: &Globals) -> Result {
        if let Some((since, until)) =
            self.since.zip(self.until).filter(|(since, until)| since > until)
        {
            let (since, until) = (when::show(since), when::show(until));
            return Err(Error::Usage(format!(
                "the range is reversed: --since is {since}, which is after --until, {until} (swap them)"
            )));
        }
        let mailboxes = globals.mailboxes()?;
        if let Some(agent) = &self.agent {
            mailboxes.missing(agent)?.inspect(|warning| output::note(warning));
        }
        let mut lines = Lines::new(self.json, self.follow);
        if !self.follow {
            let past = self.past(&mailboxes)?;
            if past.is_empty() {
                output::note("there are no such messages");
            }
            return lines.print(past.into_iter().map(Line::from));
        }
        let events = follow::subscribe(&mailboxes, self.agent.as_deref())?;
        let read_log = || self.read(&mailboxes, &self.query());
        let mut printer = Printer::new(&read_log, self.query(), &self.senders, lines);
        printer.print_past(self.past(&mailboxes)?)?;
        follow::follow(&mailboxes, &events, &mut printer)
    }

    fn query(&self) -> LogQuery {
        let query = self.senders.iter().fold(LogQuery::new(), LogQuery::sender);
        let query = self.since.into_iter().fold(query, LogQuery::since);
        self.until.into_iter().fold(query, LogQuery::until)
    }

    fn past(&self, mailboxes: &Mailboxes) -> Result<Vec<Logged>> {
        if self.limit.is_some() || self.json || !io::stdout().is_terminal() {
            return self.read(mailboxes, &self.query().last(self.limit.unwrap_or(usize::MAX)));
        }
        let mut past = self.read(mailboxes, &self.query().last(PAGE + 1))?;
        if past.len() > PAGE {
            past.remove(0);
            output::note("there are earlier messages (see them with --limit)");
        }
        Ok(past)
    }

    fn read(&self, mailboxes: &Mailboxes, query: &LogQuery) -> Result<Vec<Logged>> {
        if let Some(agent) = &self.agent {
            return Ok(mailboxes.get(agent)?.log(query)?);
        }
        let log = mailboxes.registry()?.log(query)?;
        for name in log.damaged {
            output::note(format_args!("{name:?} is damaged, and is left out"));
        }
        Ok(log.messages)
    }
}
