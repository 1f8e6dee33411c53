//! Whether a mailbox is sound, and somebody reads it.

use drift_guard_core::{Mailbox, Presence, Status};
use drift_guard_system::{is_live, is_local, mask_url};

use super::Doctor;
use super::finding::{Level, Report};
use crate::activity::{NotWoken, why_not_woken};
use crate::error::{Error, Result};
use crate::install::Setup;
use crate::mailboxes::Mailboxes;

/// How many mailboxes are searched for damage and for stray mail.
const MAX_SEARCHED: usize = 1000;
const MAX_STRAYS: usize = 5;

/// Fails if no mailbox can have that name.
pub(super) fn check_name(name: &str) -> Result<()> {
    if mask_url(name) != name {
        let problem = format!("{} is a URL, not an agent (put --store before it)", mask_url(name));
        return Err(Error::Invalid(problem));
    }
    Ok(Mailbox::builder().open(name).map(drop)?)
}

pub(super) fn was_never_read(status: &Status) -> bool {
    status.presence.is_none() && status.last_read.is_none()
}

impl Doctor {
    pub(super) fn check_mailbox(
        &self,
        mailboxes: &Mailboxes,
        name: &str,
        report: &mut Report,
    ) -> Result<()> {
        report.subject = format!("mailbox {name}");
        let Some(status) = mailboxes.look(name)? else {
            self.report_damage(name, report);
            return Ok(());
        };
        if status.closed {
            let cure = format!("run {}", self.status_command("--remove", name));
            report.problem("closed", "it is closed, and refuses all mail", cure);
        }
        if status.counters.undeliverable > 0 {
            let cure = format!("read it with {}", self.status_command("--undeliverable", name));
            report.note("undeliverable", "the model's provider has refused some of its mail", cure);
        }
        let figures = format!("{} pending, {} in flight", status.pending, status.in_flight);
        match status.presence.as_deref() {
            Some(agent) if is_live(agent) => self.check_reader(agent, &status, &figures, report),
            None if status.last_read.is_some() => {
                report.ok("reader", format!("a program without hooks reads it; {figures}"));
            }
            _ => report_no_reader(&figures, report),
        }
        Ok(())
    }

    /// Looks through the mailboxes but those in `checked` for damage, and for mail sent to a typo.
    pub(super) fn check_others(
        &self,
        mailboxes: &Mailboxes,
        checked: &[String],
        report: &mut Report,
    ) -> Result<()> {
        let mut strays = 0;
        for name in mailboxes.names_from("", MAX_SEARCHED)? {
            report.subject = format!("mailbox {name}");
            match mailboxes.look(&name)? {
                _ if checked.contains(&name) => {}
                None => self.report_damage(&name, report),
                Some(it) if it.pending > 0 && was_never_read(&it) && strays < MAX_STRAYS => {
                    strays += 1;
                    self.report_stray(Level::Note, &name, &mailboxes.hint(&name), report);
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    /// `hint` is empty, or suggests another name.
    pub(super) fn report_stray(&self, level: Level, name: &str, hint: &str, report: &mut Report) {
        report.subject = format!("mailbox {name}");
        let status = self.command(&["status".into()]);
        let cure =
            format!("send to a name that {status} shows as live, or start an agent with this one");
        report.add(level, "reader", format!("no agent has had this name{hint}"), Some(cure));
    }

    fn report_damage(&self, name: &str, report: &mut Report) {
        let remove = self.status_command("--remove", name);
        let cure = format!("run {remove}, which prints the mail that can still be read");
        report.problem("damaged", "it is damaged, so no agent takes its mail", cure);
    }

    fn check_reader(&self, agent: &Presence, status: &Status, figures: &str, report: &mut Report) {
        let Presence { program, directory, .. } = agent;
        if Setup::named(program).is_none() {
            let cause =
                format!("its agent in {directory} runs the MCP server, but no hook; {figures}");
            return report.note("reader", cause, RESTART);
        }
        report.ok("reader", format!("{program} is running in {directory}; {figures}"));
        if !is_local(agent) {
            let cause =
                format!("it runs on {}, whose settings cannot be read from here", agent.host);
            report.note("reader", cause, "run doctor there too");
        }
        let restart = "restart the agent, and give it a prompt";
        let is_on_in_settings = |report: &Report| {
            let wake = (program.as_str(), "wake", Level::Ok);
            report.findings.iter().any(|it| (it.subject.as_str(), it.check, it.level) == wake)
        };
        match why_not_woken(status) {
            Some(NotWoken::Off) if is_on_in_settings(report) => {
                report.note("wake", "it was started while waking was off", restart);
            }
            Some(NotWoken::NoWaker) => report.note(
                "wake",
                "nothing waits to wake it: it is a headless run, or has had no prompt yet",
                "in a terminal, give it a prompt",
            ),
            Some(NotWoken::Failed(why)) => report.problem(
                "wake",
                format!("the last wake failed: {why}"),
                "give it a prompt, which brings the mail and sets up the next wake",
            ),
            Some(NotWoken::Spent(wakes)) => report.note(
                "wake",
                format!("it has been woken {wakes} times in a row, which is the limit"),
                "give it a prompt, or raise max_wakes",
            ),
            // What its settings say has been reported with them.
            Some(NotWoken::Off | NotWoken::Cannot(_)) | None => {}
        }
    }
}

const RESTART: &str =
    "start the agent, or restart it: it reads its hooks and DRIFT_GUARD_STORE only then";

pub(super) fn report_no_reader(figures: &str, report: &mut Report) {
    report.note("reader", format!("no agent is running on it; {figures}"), RESTART);
}
