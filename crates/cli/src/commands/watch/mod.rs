//! `drift-guard watch`

mod screen;

use std::io::{self, IsTerminal};
use std::time::Duration;

use drift_guard_core::words::{Span, parse_duration};
use drift_guard_host::Mailboxes;

use crate::globals::Globals;
use crate::overview::Overview;
use crate::{Error, Result, output, text};
use screen::Screen;

const EXAMPLES: &str = "\
Press q to leave. Into a pipe or a file, it prints the figures again whenever they change.

Examples:
  drift-guard watch
  drift-guard watch coder --json | jq '.agents[0].pending'";

const INTERVALS: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(10)..=Duration::from_secs(3600);

/// Show depth, fates and the age of the oldest mail, live
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Only this agent's mailbox
    agent: Option<String>,

    /// How often to look
    #[arg(long, value_name = "DURATION", default_value = "500ms", value_parser = parse_interval)]
    interval: Duration,

    /// Print a line of JSON at each change
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, globals: &Globals) -> Result {
        let mailboxes = globals.mailboxes()?;
        if let Some(agent) = &self.agent
            && let Some(warning) = mailboxes.missing(agent)?
        {
            output::note(warning);
        }
        // A store that is down at the start is an error. Later, it is waited for.
        let first = Overview::read(&mailboxes, self.agent.as_deref())?;
        let can_draw = io::stdout().is_terminal()
            && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        if can_draw && !self.json {
            self.draw(&mailboxes, first)
                .map_err(|error| Error::Failed(format!("cannot use the terminal: {error}")))
        } else {
            self.log(&mailboxes, first)
        }
    }

    fn draw(&self, mailboxes: &Mailboxes, mut overview: Overview) -> io::Result<()> {
        let mut screen = Screen::enter()?;
        let mut failure = None;
        loop {
            let footer = match &failure {
                Some(error) => text::inert(&text::mask_urls(&format!("out of date: {error}"))),
                None => format!("every {}; q to leave", Span(self.interval)),
            };
            screen.draw(&overview.table().to_string(), &footer)?;
            if screen.user_leaves_within(self.interval)? {
                return Ok(());
            }
            failure = Overview::read(mailboxes, self.agent.as_deref())
                .map(|fresh| overview = fresh)
                .err();
        }
    }

    fn log(&self, mailboxes: &Mailboxes, first: Overview) -> Result {
        let (mut latest, mut shown): (Result<Overview>, _) = (Ok(first), None);
        loop {
            let state = Some(latest.as_ref().map(Overview::events).map_err(Error::to_string));
            if state != shown {
                shown = state;
                match latest {
                    Ok(overview) if self.json => output::print(output::json_line(&overview)?)?,
                    Ok(overview) => output::print(format!("{}\n", overview.table()))?,
                    Err(error) => output::note(format_args!("{error}; trying again")),
                }
            }
            if reader_leaves_within(self.interval) {
                return Ok(());
            }
            latest = Overview::read(mailboxes, self.agent.as_deref());
        }
    }
}

fn parse_interval(text: &str) -> Result<Duration, String> {
    let interval = parse_duration(text)?;
    if INTERVALS.contains(&interval) {
        Ok(interval)
    } else {
        Err("it must be from 10ms to 1h".into())
    }
}

/// Sleeps, but not past the closing of stdout's pipe: `watch | head` ends without another change.
fn reader_leaves_within(duration: Duration) -> bool {
    #[cfg(target_os = "linux")]
    {
        use rustix::event::{PollFd, PollFlags, poll};
        let stdout = io::stdout();
        let mut closing = [PollFd::new(&stdout, PollFlags::empty())];
        if let Ok(timeout) = duration.try_into()
            && let Ok(ready) = poll(&mut closing, Some(&timeout))
        {
            return ready > 0;
        }
    }
    std::thread::sleep(duration);
    false
}
