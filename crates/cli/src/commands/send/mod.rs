//! `drift-guard send`

mod jsonl;
mod lines;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use drift_guard_core::words::parse_duration;
use drift_guard_core::{Error as CoreError, Fate, Mailbox, Refusal, Status};
use drift_guard_host::wording::text::count;
use drift_guard_host::{Mailboxes, check_before_sending, may_mean_many};

use crate::draft::Draft;
use crate::globals::Globals;
use crate::input::Source;
use crate::policy_flags::PolicyFlags;
use crate::report::{self, Report};
use crate::{Error, Result, output};

const EXAMPLES: &str = "\
Policy flags count only if this send creates the mailbox.

Examples:
  drift-guard send coder 'use the staging db' --kind user
  git diff | drift-guard send reviewer 'please review' --attach - --from coder
  drift-guard send coder 'the login page is broken' --attach test.log --attach page.png
  drift-guard send coder 'build 41%' --from ci --key build --ttl 10m
  drift-guard send coder 'main is red' --urgent --wait --timeout 2m
  drift-guard send coder --jsonl findings.jsonl";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Whose mailbox it goes to
    agent: String,

    /// The message, or - to read it from stdin
    text: Option<String>,

    /// Send one message for each line of this file (- for stdin); flags fill in what a line omits
    #[arg(long, value_name = "FILE", conflicts_with_all = ["text", "id", "key", "attach"])]
    jsonl: Option<PathBuf>,

    #[command(flatten)]
    draft: Draft,

    /// Return once the agent's model has read it (or inject has handed it over); else fail, and say
    /// what became of it
    #[arg(long)]
    wait: bool,

    /// Stop waiting after this long; the message stays queued [default: no limit]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, requires = "wait")]
    timeout: Option<Duration>,

    /// Print a line of JSON for each message
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    policy: PolicyFlags,
}

impl Args {
    pub fn run(mut self, globals: &Globals) -> Result {
        let mailboxes = globals.mailboxes()?;
        self.draft.envelope.sign(&mailboxes)?;
        match &self.jsonl {
            Some(path) => self.send_file(&mailboxes, Source::named(path)),
            None => self.send_one(&mailboxes),
        }
    }

    fn send_one(&self, mailboxes: &Mailboxes) -> Result {
        let message = self.draft.message(self.text.as_deref())?;
        let (mailbox, _) = self.open(mailboxes)?;
        let report = Report::new(None, mailbox.post(message))?;
        report.accepted(self.json)?;
        let answer = report.to_string();
        self.conclude(&mailbox, &mut [report], &answer)
    }

    fn send_file(&self, mailboxes: &Mailboxes, source: Source<'_>) -> Result {
        let capacity = || {
            let policy = mailboxes.open(&self.agent, &self.policy.0)?.status()?.policy;
            // The user's mail can fill each limit beside the peers'.
            Ok(policy.attachment_bytes.saturating_add(policy.max_bytes).saturating_mul(2))
        };
        let lines = jsonl::read(source, &self.draft.envelope, capacity)?;
        let (mailbox, before) = self.open(mailboxes)?;
        jsonl::check_sizes(source, &lines, &before)?;

        let mut reports = Vec::with_capacity(lines.len());
        // Under `block`, one wait that runs out is enough: not one for each line that is left.
        let mut may_block = true;
        for (line, message) in lines {
            let answer = if may_block { mailbox.post(message) } else { mailbox.try_post(message) };
            may_block &= !matches!(answer, Err(CoreError::Refused(Refusal::TimedOut { .. })));
            let report = Report::new(Some(line), answer).map_err(|error| {
                let so_far = report::tally(&reports);
                error.reword(|cause| {
                    format!("{source}:{line}: {cause}; stopped there, with {so_far}")
                })
            })?;
            if report.is_refused() {
                output::eprint("refused", format_args!("{source}:{line}: {report}"));
            }
            reports.push(report);
        }
        reports.iter().find_map(Report::loop_note).inspect(|note| output::note(note));
        if let Ok(after) = mailbox.status()
            && let evicted @ 1.. = after.counters.evicted.saturating_sub(before.counters.evicted)
        {
            output::note(format_args!("the mailbox was full, and evicted {evicted} to make room"));
        }

        let answer = report::tally(&reports);
        let concluded = self.conclude(&mailbox, &mut reports, &answer);
        match reports.iter().filter(|report| report.is_refused()).count() {
            0 => concluded,
            refused => {
                concluded.unwrap_or_else(|error| output::report(&error));
                Err(Error::Refused(format!("{refused} of {}", count(reports.len(), "message"))))
            }
        }
    }

    /// Opens the mailbox, and points out what may not be as the sender thinks.
    fn open(&self, mailboxes: &Mailboxes) -> Result<(Mailbox, Status)> {
        let agent = &self.agent;
        let mailbox = mailboxes.open(agent, &self.policy.0)?;
        let status = mailbox.status()?;
        // The status has read the oldest message.
        if status.pending > 1 {
            check_before_sending(&mailbox)?;
        }
        if let Some(warning) = mailboxes.absent_reader(&status) {
            output::note(warning);
        }
        if may_mean_many(&status) {
            output::note(format_args!(
                "{agent:?} is the name of one mailbox (to reach several, use `drift-guard broadcast`)"
            ));
        }
        if self.policy.0.over(Some(&status.policy))?.as_ref() != Some(&status.policy) {
            output::note(format_args!(
                "{agent:?} keeps its stored policy; only a taker (inject, wait) can replace it"
            ));
        }
        Ok((mailbox, status))
    }

    /// Prints the answer, and waits if asked to. An error repeats the answer, lest the caller take
    /// it for a failure to send.
    fn conclude(&self, mailbox: &Mailbox, reports: &mut [Report], answer: &str) -> Result {
        let with_answer = |error: Error| error.reword(|cause| format!("{answer}, but {cause}"));
        if !self.json {
            output::print(format!("{answer}\n")).map_err(with_answer)?;
        }
        if self.wait {
            self.await_fates(mailbox, reports).map_err(with_answer)?;
        }
        if self.json {
            let lines = reports.iter().map(output::json_line).collect::<Result<String>>()?;
            output::print(lines).map_err(with_answer)?;
        }
        if !self.wait {
            return Ok(());
        }
        let mut missed: Vec<String> = reports.iter().filter_map(Report::shortfall).collect();
        match missed.pop() {
            None if self.json => Ok(()),
            None => output::print(format!("{}\n", Fate::Delivered)),
            Some(last) => {
                missed.iter().for_each(|shortfall| output::eprint("error", shortfall));
                Err(Error::Failed(last))
            }
        }
    }

    fn await_fates(&self, mailbox: &Mailbox, reports: &mut [Report]) -> Result {
        let start = Instant::now();
        reports.iter_mut().try_for_each(|report| {
            report.await_fate(
                mailbox,
                self.timeout.map(|limit| limit.saturating_sub(start.elapsed())),
            )
        })
    }
}
