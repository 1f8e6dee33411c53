//! Finding out why mail does not arrive. Nothing here writes a file, or takes mail.

mod agents;
mod coding_agent;
mod connection;
mod cures;
mod finding;
mod mailbox;
mod obstacles;
mod program;
mod reading;
mod rules;
mod settings_file;
mod store;
mod surroundings;

use std::path::{Path, PathBuf};

use drift_guard_core::Presence;
use drift_guard_store::{STORE_VARIABLE, usual_location};
use drift_guard_system::{Config, is_live, is_local, name_of_directory};

use self::agents::rules_of;
use self::coding_agent::CodingAgent;
use self::connection::Connection;
use self::finding::Report;
pub use self::finding::{Finding, Level};
pub use self::obstacles::obstacles;
use self::rules::Place;
pub use self::surroundings::Doctor;
use crate::error::Result;
use crate::install::Setup;
use crate::mailboxes::Mailboxes;

/// The most mailboxes of one directory that are examined.
const MAX_OF_DIRECTORY: usize = 20;

/// What is examined.
#[derive(Debug)]
struct Case<'a> {
    directory: PathBuf,
    /// The coding agent that the user has named, or that last read the mailbox.
    setup: Option<&'static Setup>,
    /// The mailbox that the user has named.
    mailbox: Option<&'a str>,
}

impl Doctor {
    /// The findings for `agent`, which is a mailbox or else a coding agent. With `None`, those for
    /// every coding agent in this directory. It fails only if `agent` cannot be a name.
    pub fn examine(&self, agent: Option<&str>) -> Result<Vec<Finding>> {
        if let Some(name) = agent {
            mailbox::check_name(name)?;
        }
        let mut report = Report { subject: "store".into(), ..Report::default() };
        let examined =
            self.open(&mut report).and_then(|it| self.check(agent, it.as_ref(), &mut report));
        if let Err(error) = examined {
            // The settings may have faults of their own.
            report.findings.clear();
            store::report_failure(&error, &mut report);
            self.check(agent.filter(|it| Setup::named(it).is_some()), None, &mut report)?;
            report.findings.retain(|it| it.check != "reader");
        }
        Ok(report.findings)
    }

    fn open(&self, report: &mut Report) -> Result<Option<Mailboxes>> {
        let location = self.location()?;
        let mailboxes = Mailboxes::if_made(&location)?;
        // The first call that reaches a server.
        mailboxes.as_ref().map(|it| it.names_from("", 1)).transpose()?;
        let unmade = if mailboxes.is_some() { "" } else { " (the first use will make it)" };
        report.ok("store", format!("{}{unmade}", store::shown(&location)));
        Ok(mailboxes)
    }

    fn check(
        &self,
        agent: Option<&str>,
        mailboxes: Option<&Mailboxes>,
        report: &mut Report,
    ) -> Result<()> {
        let mut case = Case { directory: self.directory.clone(), setup: None, mailbox: agent };
        if let Some(name) = agent {
            let exists = mailboxes.map(|it| it.exists(name)).transpose()?.unwrap_or(false);
            case.setup = Setup::named(name);
            case.mailbox.take_if(|_| case.setup.is_some() && !exists);
        }
        if let Some((name, mailboxes)) = case.mailbox.zip(mailboxes) {
            match mailboxes.look(name)? {
                Some(status) if mailbox::was_never_read(&status) => {}
                status => {
                    // The settings of another machine, or of no coding agent, are not here.
                    let reader = status.and_then(|it| it.presence).filter(|it| is_here(it));
                    if let Some(reader) = reader {
                        (case.setup, case.directory) =
                            (Setup::named(&reader.program), reader.directory.into());
                        self.check_directory(&case, Some(mailboxes), report)?;
                    }
                    return self.check_mailbox(mailboxes, name, report);
                }
            }
        }

        let names = self.check_directory(&case, mailboxes, report)?;
        let own = |name: &&String| case.mailbox.is_none_or(|it| it == *name);
        if let Some(name) = case.mailbox.filter(|it| !names.iter().any(|own| own == it)) {
            let hint = mailboxes.map(|it| it.hint(name)).unwrap_or_default();
            self.report_stray(Level::Problem, name, &hint, report);
        }
        for name in names.iter().filter(own) {
            report.subject = format!("mailbox {name}");
            match mailboxes {
                Some(mailboxes) => self.check_mailbox(mailboxes, name, report)?,
                None => mailbox::report_no_reader("0 pending, 0 in flight", report),
            }
        }
        match mailboxes {
            Some(mailboxes) if agent.is_none() => self.check_others(mailboxes, &names, report),
            _ => Ok(()),
        }
    }

    /// Checks the policy file and the coding agents, and returns the mailboxes that they would read.
    fn check_directory(
        &self,
        case: &Case<'_>,
        mailboxes: Option<&Mailboxes>,
        report: &mut Report,
    ) -> Result<Vec<String>> {
        let directory = &*case.directory;
        self.check_usual_store(directory, report);
        self.check_policy(directory, report);
        let own_name = mailboxes.map(|it| it.name_for(directory)).transpose()?;
        let own_name = own_name.unwrap_or_else(|| name_of_directory(directory));
        let readers =
            mailboxes.map(|it| readers_in(it, directory)).transpose()?.unwrap_or_default();

        let setups = case.setup.map_or(Setup::all(), std::slice::from_ref);
        let mut found = Vec::new();
        for setup in setups {
            let (rules, place) = (rules_of(setup), Place { setup, directory });
            let mut own = Report { subject: setup.name().into(), ..Report::default() };
            let ours = Connection::read(setup, rules, directory, &mut own);
            if case.setup.is_some()
                || !ours.hooks.is_empty()
                || ours.is_unsure
                || setup.is_on_path()
            {
                found.push((CodingAgent { doctor: self, place, rules, ours }, own));
            }
        }
        if found.is_empty() {
            report.subject = "agents".into();
            let cure = format!("put one there, and run {}", self.command(&["install".into()]));
            report.problem("hook", "no coding agent is on the PATH, and none has a hook", cure);
        }

        let none_has_hooks =
            found.iter().all(|(it, _)| it.ours.hooks.is_empty() && !it.ours.is_unsure);
        let mut names = Vec::new();
        for (agent, mut own) in found {
            let was_here = readers.iter().any(|(_, it)| it.program == agent.place.setup.name());
            let is_half_connected = agent.ours.hooks.is_empty() && !agent.ours.servers.is_empty();
            let is_meant = case.setup.is_some() || none_has_hooks || was_here || is_half_connected;
            agent.check(if is_meant { Level::Problem } else { Level::Note }, &own_name, &mut own);
            // A fault of the policy file that all share has been reported.
            own.findings.retain(|it| it.check != "policy" || !report.has_cause(&it.cause));
            report.findings.append(&mut own.findings);
            names.extend(agent.names().map(|name| name.unwrap_or_else(|| own_name.clone())));
        }
        if names.is_empty() {
            names.push(own_name);
        }
        names.extend(readers.into_iter().filter(|(_, it)| is_live(it)).map(|(name, _)| name));
        names.retain(|name| mailbox::check_name(name).is_ok());
        names.sort();
        names.dedup();
        Ok(names)
    }

    fn check_policy(&self, directory: &Path, report: &mut Report) {
        let Some(file) = Config::file_for_agent(self.config.as_deref(), directory) else { return };
        report.subject = "policy".into();
        match Config::find(Some(&file)) {
            Ok(_) => report.ok("policy", file.display().to_string()),
            Err(error) => report.problem("policy", error.to_string(), finding::MEND_POLICY),
        }
    }

    /// An agent that was started without the variable is in the usual store, whatever its settings.
    fn check_usual_store(&self, directory: &Path, report: &mut Report) -> Option<()> {
        let (ours, usual) = (self.location().ok()?, usual_location()?);
        let usual = usual.to_str().filter(|it| !store::is_same(it, &ours))?;
        let readers = readers_in(&Mailboxes::if_made(usual).ok()??, directory).ok()?;
        let (name, agent) = readers.into_iter().find(|(_, it)| is_live(it))?;
        report.subject = "store".into();
        report.problem(
            "store",
            format!("{} runs here as {name:?}, but on another store: {usual}", agent.program),
            format!("send to that store with --store, or restart it with {STORE_VARIABLE} set to this one"),
        );
        Some(())
    }
}

fn is_here(agent: &Presence) -> bool {
    is_local(agent) && Path::new(&agent.directory).is_dir()
}

/// The mailboxes whose last reader was in `directory`.
fn readers_in(mailboxes: &Mailboxes, directory: &Path) -> Result<Vec<(String, Presence)>> {
    let label = Presence::directory_label(&directory.display().to_string());
    let mut readers = Vec::new();
    for name in mailboxes.labelled(&label, MAX_OF_DIRECTORY)?.into_iter().map(|it| it.mailbox) {
        let reader = mailboxes.look(&name)?.and_then(|status| status.presence);
        readers.extend(reader.filter(|it| is_local(it)).map(|it| (name, *it)));
    }
    Ok(readers)
}
