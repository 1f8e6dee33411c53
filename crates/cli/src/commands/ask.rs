//! `drift-guard ask`

use std::io::{self, IsTerminal};
use std::time::Duration;

use drift_guard_core::words::{Span, parse_duration};
use drift_guard_core::{Answer, Asked, Fate, Mailbox, Question, Seq};
use drift_guard_host::naming::name_from_environment;
use drift_guard_host::wording::look_alike::quote_look_alikes;
use drift_guard_host::wording::text;
use drift_guard_host::{Mailboxes, check_before_sending};
use serde_json::{Value, json};

use crate::draft::Draft;
use crate::globals::Globals;
use crate::report::Report;
use crate::{Error, Result, output};

const EXAMPLES: &str = "\
It prints the answer, and no other mail. If it stops waiting, the exit code is 1 and the question
stays open: a later answer is mail in the sender's mailbox.

Examples:
  drift-guard ask api 'is /users frozen?' --from web
  drift-guard ask reviewer 'safe to merge?' --attach change.diff --id pr-7 --timeout 30m
  drift-guard ask reviewer --resume 4";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Who is asked
    agent: String,

    /// The question, or - to read it from stdin
    text: Option<String>,

    /// Send nothing, and wait for the answer to this message of AGENT's mailbox
    #[arg(long, value_name = "SEQ", conflicts_with_all = ["text", "attach", "id", "key", "urgent", "ttl"])]
    resume: Option<u64>,

    #[command(flatten)]
    draft: Draft,

    /// Stop waiting after this long; 0 looks once
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse_duration)]
    timeout: Duration,

    /// Print a line of JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(mut self, globals: &Globals) -> Result {
        let mailboxes = globals.mailboxes()?;
        self.draft.envelope.sign(&mailboxes)?;
        let mailbox = mailboxes.get(&self.agent)?;
        let (question, warning) = match self.resume {
            Some(seq) => (mailbox.question(Seq(seq))?, None),
            None => self.send(&mailboxes, &mailbox)?,
        };
        // Any message can be answered, and `--resume` or `--id` may name one that was no question.
        let is_plain =
            mailbox.logged(question.seq()).is_ok_and(|it| it.is_some_and(|it| !it.is_question));
        let (noun, state) = if is_plain {
            ("message", "can still be answered")
        } else {
            ("question", "stays open")
        };
        let (agent, seq, asker) = (&self.agent, question.seq(), question.asker().name());
        if io::stderr().is_terminal() {
            output::note(format_args!("waiting up to {} for the answer", Span(self.timeout)));
        }
        let again = text::command(&format!("ask --resume {seq}"), agent, "");
        let or_id = if self.draft.envelope.id.is_some() { ", or with the same --id" } else { "" };
        let stays_open = format!(
            "{noun} {seq} {state}, and a later answer is mail for {asker:?} \
             (wait again with `{again}`{or_id})"
        );
        let asked = question.wait(Some(self.timeout));
        let asked = asked
            .map_err(|error| Error::from(error).reword(|cause| format!("{cause}; {stays_open}")))?;
        let (outcome, problem) = match asked {
            Asked::Answered(answer) => return self.print(&question, answer),
            Asked::AskedBack(theirs) => {
                let show = text::command("show", asker, &format!(" {theirs}"));
                let reply = text::command("reply", asker, &format!(" {theirs} TEXT"));
                let problem = format!(
                    "{agent:?} may be waiting for you: you have an unread question \
                     (read it with `{show}`, and answer with `{reply}`); {stays_open}"
                );
                (json!({"outcome": "asked_back", "asked_back": theirs}), problem)
            }
            Asked::Unread(fate) => {
                let cause = fate.map_or("its mailbox was removed".into(), |it| it.to_string());
                let problem = format!("{noun} {seq} ended unread: {cause} (ask it again)");
                (json!({"outcome": "unread", "fate": fate.map(Fate::as_str)}), problem)
            }
            _ => {
                let waited = Span(self.timeout);
                let problem = format!("no answer from {agent:?} within {waited}; {stays_open}");
                let why = mailboxes.why_unanswered(agent, seq);
                why.filter(|it| Some(it) != warning.as_ref()).inspect(|why| output::note(why));
                (json!({"outcome": "timed_out"}), problem)
            }
        };
        if self.json {
            print_json(seq, outcome)?;
        }
        Err(Error::Failed(problem))
    }

    /// The question, and the warning that its asker has been given.
    fn send(&self, mailboxes: &Mailboxes, mailbox: &Mailbox) -> Result<(Question, Option<String>)> {
        let message = self.draft.message(self.text.as_deref())?.with_question(true);
        let asker = message.sender().to_owned();
        if asker == self.agent {
            return Err(Error::Usage(format!("{asker:?} cannot ask itself (give another --from)")));
        }
        check_before_sending(mailbox)?;
        if self.is_typed_by_a_person() {
            mailbox.reset_wakes()?;
        }
        let seq = Report::new(None, mailbox.post(message))?.accepted(self.json)?;
        // Only now, since mail of kind `user` itself starts a new row of wakes.
        let warning = mailbox.status().ok().and_then(|it| mailboxes.absent_or_idle_reader(&it));
        warning.iter().for_each(output::note);
        Ok((mailbox.question_from(&asker, seq)?, warning))
    }

    /// In a coding agent's shell, the envelope has been signed with that agent's name.
    fn is_typed_by_a_person(&self) -> bool {
        self.draft.envelope.sender.is_none()
            && name_from_environment().is_none()
            && io::stdin().is_terminal()
            && io::stderr().is_terminal()
    }

    /// It is committed last, so that a failed write or a kill leaves it in the asker's mailbox.
    fn print(&self, question: &Question, answer: Answer) -> Result {
        let (asker, entry) = (question.asker().name(), answer.entry());
        let printed = if self.json {
            let mut fields = json!(entry.message);
            (fields["agent"], fields["seq"]) = (asker.into(), json!(entry.seq));
            print_json(question.seq(), json!({"outcome": "answered", "answer": fields}))
        } else {
            output::print(quote_look_alikes(&text::inert_lines(entry.message.text())))
        };
        printed.map_err(|error| {
            error.reword(|cause| format!("{cause}; the answer stays in the mailbox of {asker:?}"))
        })?;
        if entry.message.sender() != self.agent {
            let (sender, agent) = (entry.message.sender(), &self.agent);
            output::note(format_args!("the answer is from {sender:?}, not from {agent:?}"));
        }
        if let files @ 1.. = entry.message.attachments().len() {
            let show = text::command("show", asker, &format!(" {}", entry.seq));
            let files = text::count(files, "attachment");
            output::note(format_args!("the answer has {files} (see `{show}`)"));
        }
        if let Err(error) = answer.commit() {
            output::note(format_args!("the answer may come again, as mail: {error}"));
        }
        Ok(())
    }
}

fn print_json(seq: Seq, mut outcome: Value) -> Result {
    outcome["seq"] = json!(seq);
    output::print(output::json_line(&outcome)?)
}
