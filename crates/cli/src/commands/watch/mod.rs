//! `drift-guard watch`

mod team;
mod whole_store;

use std::io::{self, IsTerminal};
use std::time::Duration;

use drift_guard_core::words::parse_duration;

use crate::globals::Globals;
use crate::overview::{self, Overview};
use crate::selection::Selection;
use crate::{Error, Result, output};
use whole_store::WholeStore;

const EXAMPLES: &str = "\
On a terminal, you can also read, send and cancel messages; the keys are on the last line, and q
leaves. Into a pipe or a file, it prints the figures of `status` again whenever they change.

Examples:
  drift-guard watch
  drift-guard watch coder --json | jq '.agents[0].pending'";

const INTERVALS: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(10)..=Duration::from_secs(3600);

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,

    /// How often to look at the mailboxes
    #[arg(long, value_name = "DURATION", default_value = "500ms", value_parser = parse_interval)]
    interval: Duration,

    /// Print a line of JSON at each change
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, globals: &Globals) -> Result {
        let mailboxes = globals.mailboxes()?;
        self.selection.warn_if_missing(&mailboxes)?;
        let can_draw = io::stdout().is_terminal()
            && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        // A store that is down at the start is an error. Later, it is waited for.
        if can_draw && !self.json {
            return team::show(&mailboxes, self.selection, self.interval);
        }
        if self.selection.agent.is_some() || self.selection.limit.is_some() {
            let mut last: Option<Overview> = None;
            return self.log(|even_if_same| {
                let fresh = Overview::new(self.selection.rows(&mailboxes, usize::MAX)?);
                let is_news =
                    even_if_same || last.as_ref().is_none_or(|it| it.differs_from(&fresh));
                Ok(is_news.then(|| last.insert(fresh).clone()))
            });
        }
        let mut store = WholeStore::new(&mailboxes, self.selection.after.as_deref());
        self.log(|even_if_same| {
            let is_news = store.refresh(overview::differ)? || even_if_same;
            Ok(is_news.then(|| Overview::new((store.rows(), None))))
        })
    }

    /// `look` gives the figures if they have changed, and in any case if it is passed `true`.
    fn log(&self, mut look: impl FnMut(bool) -> Result<Option<Overview>>) -> Result {
        let (mut latest, mut failure) = (Ok(look(true)?), None);
        loop {
            let earlier =
                std::mem::replace(&mut failure, latest.as_ref().err().map(Error::to_string));
            match latest {
                Ok(Some(overview)) if self.json => output::print(output::json_line(&overview)?)?,
                Ok(Some(overview)) => {
                    output::print(format!("{}\n", overview.table_without_state()))?
                }
                Err(error) if failure != earlier => {
                    output::note(format_args!("{error}; trying again"));
                }
                _ => {}
            }
            if output::reader_leaves_within(self.interval) {
                return Ok(());
            }
            latest = look(failure.is_some());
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
