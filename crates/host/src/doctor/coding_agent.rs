//! Whether one coding agent, started in one directory, would get its mail.

use std::env;
use std::path::Path;

use drift_guard_adapters::hooks::IdleWake;
use drift_guard_core::{Policy, WakeIdle};
use drift_guard_store::{STORE_VARIABLE, default_location};
use drift_guard_system::Config;

use super::connection::{Connection, Entry};
use super::finding::{Level, MEND_POLICY, Report};
use super::program::{Verdict, judge};
use super::rules::{Place, Rules};
use super::surroundings::Doctor;
use super::{mailbox, store};
use crate::install::plugins::Plugin;
use crate::install::setup::Kind;
use crate::install::{Invocation, Setup, file};
use crate::naming::name_from_environment;

pub(super) struct CodingAgent<'a> {
    pub doctor: &'a Doctor,
    pub place: Place<'a>,
    pub rules: &'static dyn Rules,
    pub ours: Connection,
}

impl CodingAgent<'_> {
    /// The names that its hooks give it. `None` stands for its directory's.
    pub fn names(&self) -> impl Iterator<Item = Option<String>> {
        self.ours.delivering().map(|it| self.name_in(it))
    }

    /// `level` is that of what matters only if the user means to use this agent here.
    pub fn check(&self, level: Level, own_name: &str, report: &mut Report) {
        let problems = report.problems();
        self.rules.check_switches(self.place, report);
        let Some(hook) = self.ours.delivering().last() else {
            if !self.ours.is_unsure {
                let cure = self.doctor.first_install(self.setup(), &[]);
                let cause = format!("it has no hook in {}", self.place.directory.display());
                report.add(level, "hook", cause, Some(cure));
            }
            return;
        };
        self.rules.check_consent(self.place, &self.ours, level, report);
        match self.setup().kind {
            Kind::Plugin(plugin) => {
                self.rules.check_plugin_switch(&hook.file, report);
                self.check_plugin(plugin, hook, report);
            }
            Kind::Settings(ref files) => {
                self.check_events(hook, report);
                if files.lists_variables {
                    self.check_variables(report);
                }
            }
        }
        let mut commands: Vec<_> = self.ours.delivering().map(|it| ("hook", it)).collect();
        commands.dedup_by(|a, b| (&a.1.file, &a.1.found) == (&b.1.file, &b.1.found));
        // One that runs another program is not ours to judge.
        let server = self.ours.servers.last().filter(|it| !it.found.run.program.is_empty());
        // What it has in common with the hook in the same file is one problem, with one cure.
        let server = server.filter(|it| !commands.iter().any(|(_, hook)| is_twin(it, hook)));
        commands.extend(server.map(|it| ("MCP server", it)));
        for (what, entry) in commands {
            self.check_program(what, entry, report);
            self.check_store(what, entry, report);
        }
        if let Some(Err(error)) = self.name_in(hook).map(|name| mailbox::check_name(&name)) {
            report.problem("name", error.to_string(), "correct --agent or DRIFT_GUARD_AGENT");
        }
        let policy = self.read_policy(hook, report);
        if report.problems() == problems {
            report.ok("hook", format!("receives mail through {}", hook.file.display()));
        }
        self.check_sending(hook, report);
        if let Some(policy) = policy {
            let name = self.name_in(hook);
            self.check_waking(hook, policy.policy(name.as_deref().unwrap_or(own_name)), report);
        }
    }

    fn setup(&self) -> &'static Setup {
        self.place.setup
    }

    fn reinstall(&self, entry: &Entry, flags: &[&str]) -> String {
        self.doctor.reinstall(self.setup(), entry, flags)
    }

    /// The value that the command's own line, or the agent's settings, give to a variable.
    fn variable(&self, entry: &Entry, name: &str) -> Option<String> {
        let own = entry.found.variables.iter().rfind(|it| it.0 == name).map(|it| it.1.clone());
        own.or_else(|| self.rules.variable(self.place, name)).filter(|it| !it.is_empty())
    }

    fn name_in(&self, entry: &Entry) -> Option<String> {
        let given = entry.found.run.agent.clone();
        given.or_else(|| self.variable(entry, "DRIFT_GUARD_AGENT")).or_else(name_from_environment)
    }

    fn check_events(&self, hook: &Entry, report: &mut Report) {
        let events = self.setup().hooks.hooked_events().into_iter().map(|it| it.0);
        let is_hooked = |event: &&str| self.ours.handlers().any(|(_, it)| it.event == *event);
        let missing: Vec<_> = events.filter(|it| !is_hooked(it)).collect();
        if !missing.is_empty() {
            // The first release had none of those, and mail arrives without them.
            let is_minor = missing.iter().all(|it| it.starts_with("Subagent"));
            let level = if is_minor { Level::Note } else { Level::Problem };
            let cause = format!("it has no hook at {}", missing.join(", "));
            report.add(level, "hook", cause, Some(self.reinstall(hook, &[])));
        }
    }

    fn check_plugin(&self, plugin: &Plugin, hook: &Entry, report: &mut Report) {
        let bytes = file::read(&hook.file).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let Some((command, mcp)) = Plugin::commands_in(&text) else { return };
        if !plugin.text(&command, mcp.as_deref()).lines().eq(text.lines()) {
            let cause = format!("{} is not the plugin of this release", hook.file.display());
            report.problem("hook", cause, self.reinstall(hook, &[]));
        }
    }

    /// Hooks of the first release list no variables.
    fn check_variables(&self, report: &mut Report) {
        let is_set = |name| env::var_os(name).is_some_and(|it| !it.is_empty());
        let level = if is_set("GITHUB_SHA") { Level::Problem } else { Level::Note };
        let unlisted = self.ours.handlers().find(|it| it.1.entry["env"][STORE_VARIABLE].is_null());
        if let Some((entry, _)) = unlisted.filter(|it| !it.0.found.is_edited) {
            let cause = format!("with GITHUB_SHA set, it keeps {STORE_VARIABLE} from the hook");
            report.add(level, "environment", cause, Some(self.reinstall(entry, &[])));
        }
    }

    fn check_program(&self, what: &str, entry: &Entry, report: &mut Report) {
        let (level, fault) = match judge(entry, &self.doctor.program) {
            Verdict::Good => return,
            Verdict::Gone => (Level::Problem, "is gone".into()),
            Verdict::Older => (Level::Problem, "is an older release than this one".into()),
            Verdict::Broken(why) => (Level::Problem, format!("does not work: {why}")),
            Verdict::NotRun => (Level::Note, "is the project's own, and was not checked".into()),
        };
        let cause = format!("the {what} runs {}, which {fault}", entry.found.run.program);
        report.add(level, "program", cause, Some(self.cure_for(entry, |it| it.clone())));
    }

    fn check_store(&self, what: &str, entry: &Entry, report: &mut Report) {
        let named = entry.found.run.store.clone().or_else(|| self.variable(entry, STORE_VARIABLE));
        let theirs = named.or_else(|| default_location().ok());
        let Some((theirs, ours)) = theirs.zip(self.doctor.location().ok()) else { return };
        if store::is_same(&theirs, &ours) {
            return;
        }
        let cause = format!("the {what} uses another store: {}", store::shown(&theirs));
        let store = self.doctor.store_flag();
        let is_from_settings =
            store.is_none() && self.rules.variable(self.place, STORE_VARIABLE).is_some();
        let mend = if is_from_settings {
            format!("take {STORE_VARIABLE} out of \"env\" in its settings")
        } else if store.is_none() && self.doctor.store.is_some() && entry.found.run.store.is_none()
        {
            format!("start it with {STORE_VARIABLE} set to this store")
        } else {
            self.cure_for(entry, |run| Invocation { store, ..run.clone() })
        };
        report.problem("store", cause, format!("send to that store with --store, or {mend}"));
    }

    /// The `install` that replaces `entry`. It also writes the hook, whose flags have to stay.
    fn cure_for(&self, entry: &Entry, change: impl FnOnce(&Invocation) -> Invocation) -> String {
        let is_server = self.ours.servers.iter().any(|it| std::ptr::eq(it, entry));
        let hook = self.ours.delivering().filter(|it| it.project == entry.project).last();
        let run = &hook.filter(|_| is_server).unwrap_or(entry).found.run;
        let flags: &[&str] = if is_server && entry.found.is_edited { &["--mcp"] } else { &[] };
        self.doctor.install_over(self.setup(), entry, &change(run), flags)
    }

    fn read_policy(&self, hook: &Entry, report: &mut Report) -> Option<Config> {
        let run = &hook.found.run;
        let named = run.config.clone().or_else(|| self.variable(hook, "DRIFT_GUARD_CONFIG"));
        let base = run.wake.then(|| Policy::default().with_wake_idle(WakeIdle::Direct));
        let read =
            Config::find_for_agent(named.as_deref().map(Path::new), self.place.directory, base);
        read.map_err(|error| report.problem("policy", error.to_string(), MEND_POLICY)).ok()
    }

    fn check_sending(&self, hook: &Entry, report: &mut Report) {
        match self.ours.servers.last() {
            Some(server) => {
                report.ok("mcp", format!("has the MCP server in {}", server.file.display()))
            }
            None => {
                report.note("mcp", "it has no tools to send mail", self.reinstall(hook, &["--mcp"]))
            }
        }
    }

    fn check_waking(&self, hook: &Entry, policy: Option<&Policy>, report: &mut Report) {
        let Some(way) = self.setup().hooks.idle_wake() else {
            let title = self.setup().title;
            let cause =
                format!("{title} cannot be woken: when it is idle, mail waits for a prompt");
            return report.add(Level::Note, "wake", cause, None);
        };
        let is_on = policy.is_some_and(|it| it.wake_idle != WakeIdle::Off);
        let lacks_waker = matches!(way, IdleWake::ByExit)
            && !self.setup().has_plugin()
            && !self.ours.hooks.iter().any(|it| it.found.is_waker);
        let install = self.reinstall(hook, &["--wake"]);
        match (is_on, hook.found.run.wake) {
            // It may set the policy with a flag of its own.
            (false, _) if hook.found.is_edited => {}
            (false, true) => report.note(
                "wake",
                "the policy file turns waking off",
                "set wake_idle = \"direct\" there",
            ),
            (false, false) => report.note("wake", "waking is off", install),
            (true, _) if lacks_waker => {
                report.problem("wake", "waking is on, but the hook that waits is missing", install);
            }
            (true, _) if self.setup().needs_first_prompt() => {
                report.ok("wake", "mail wakes it when it is idle, once you give it a first prompt");
            }
            (true, _) => report.ok("wake", "mail wakes it when it is idle"),
        }
    }
}

/// Whether one file has both commands, as `install` wrote them, with the same program and store.
fn is_twin(a: &Entry, b: &Entry) -> bool {
    let (one, other) = (&a.found.run, &b.found.run);
    (&a.file, &one.program, &one.store) == (&b.file, &other.program, &other.store)
        && a.found.variables == b.found.variables
        && !(a.found.is_edited || b.found.is_edited)
}
