//! Whether a mailbox is sound, and somebody reads it.

use drift_guard_core::{Entry, Mailbox, Presence, Status, WakeIdle};
use drift_guard_system::{is_live, is_local, mask_url};

use super::finding::{Level, MEND_POLICY, Report};
use super::surroundings::Doctor;
use crate::activity::{CURE_FOR_SPENT, NotWoken, why_not_woken};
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
            Some(agent) if is_live(agent) => {
                self.check_reader(agent, &status, &figures, report);
                check_hops(mailboxes, &status, report);
            }
            None if status.last_read.is_some() => {
                report.ok("reader", format!("a program without hooks reads it; {figures}"));
            }
            _ => report_no_reader(
                &(figures + &mailboxes.agent_below(name).unwrap_or_default()),
                report,
            ),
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
                Some(it) if strays < MAX_STRAYS && is_stray(mailboxes, &it) => {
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
        let cure = format!(
            "send to a name that {status} shows as live, or start an agent with this one; {IF_OPEN}"
        );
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
                CURE_FOR_SPENT,
            ),
            Some(NotWoken::BadPolicy(fault)) if !report.has_cause(&fault) => {
                report.problem("policy", fault, MEND_POLICY);
            }
            // What its settings say has been reported with them.
            Some(NotWoken::Off | NotWoken::Cannot(_) | NotWoken::BadPolicy(_)) | None => {}
        }
    }
}

/// Codex and OpenCode appear only then, and so does any agent whose mailbox was removed.
const IF_OPEN: &str = "if it is open, give it a prompt";
const RESTART: &str =
    "start the agent, or restart it: it reads its hooks and DRIFT_GUARD_STORE only then";

pub(super) fn report_no_reader(figures: &str, report: &mut Report) {
    let cure = format!("{IF_OPEN}; else {RESTART}");
    report.note("reader", format!("no agent is running on it; {figures}"), cure);
}

/// Answers alone are no sign of a typo: they wait for a person or a script that asked.
fn is_stray(mailboxes: &Mailboxes, status: &Status) -> bool {
    was_never_read(status)
        && pending_in(mailboxes, status).iter().any(|it| it.message.answers().is_none())
}

fn check_hops(mailboxes: &Mailboxes, status: &Status, report: &mut Report) {
    let limit = status.policy.max_hops;
    if status.policy.wake_idle != WakeIdle::Off
        && let Some(entry) =
            pending_in(mailboxes, status).iter().find(|it| it.hops as usize > limit)
    {
        let (seq, sender) = (entry.seq, entry.message.sender());
        let cause = format!(
            "message {seq} from {sender:?} does not wake it: it is past max_hops ({limit}), like a loop"
        );
        let cure = "give this agent a prompt, which brings the mail; a prompt to the sender starts its count again";
        report.note("wake", cause, cure);
    }
}

fn pending_in(mailboxes: &Mailboxes, status: &Status) -> Vec<Entry> {
    let mailbox = mailboxes.without_policy(&status.agent).ok().filter(|_| status.pending > 0);
    mailbox.and_then(|it| it.look_at_pending().ok()).unwrap_or_default()
}
