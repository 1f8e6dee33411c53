//! `drift-guard install`.

use std::env;
use std::path::Path;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use drift_guard_adapters::BoundaryHook;
use drift_guard_host::STORE_VARIABLE;
use drift_guard_host::install::{
    Change, Scope, Setup, absolute, command_line, current_directory, locate, shortest_name,
    store_flag,
};
use drift_guard_host::naming::name_of_directory;

use crate::coding_agent::NameFlag;
use crate::globals::Globals;
use crate::{Result, output, text};

const EXAMPLES: &str = "\
--agent, --store and --config become part of the hook's command.

Examples:
  drift-guard install claude-code
  drift-guard install codex --scope project --agent reviewer
  drift-guard install gemini --uninstall";

/// Add the hook to a coding agent's settings
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Whose settings to change
    #[arg(value_parser = setup_parser(), ignore_case = true)]
    program: &'static Setup,

    /// Your own settings, for every project, or those of the project in this directory
    #[arg(long, value_enum, ignore_case = true, default_value = "user")]
    scope: ScopeFlag,

    #[command(flatten)]
    name: NameFlag,

    /// Let mail wake the agent when it is idle
    #[arg(long, conflicts_with = "uninstall")]
    wake: bool,

    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,

    /// Take the hook out again
    #[arg(long, conflicts_with = "agent")]
    uninstall: bool,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum ScopeFlag {
    User,
    Project,
}

impl Args {
    pub fn run(self, globals: &Globals, called_as: &Path) -> Result {
        let project = current_directory()?;
        let scope = match self.scope {
            ScopeFlag::User => Scope::User,
            ScopeFlag::Project => Scope::Project(&project),
        };
        if self.uninstall {
            let change = self.program.set_hook(scope, None)?;
            let outcome =
                self.save(&change, ["No hook in", "Would remove from", "Removed from"])?;
            return print_lines(&[outcome]);
        }

        let name = self.name.given().unwrap_or_else(|| name_of_directory(&project));
        let path = locate(called_as)?;
        let store = globals.store.as_deref().map(store_flag).transpose()?;
        // A bad name, store or policy file is easier to notice now than in a hook.
        self.name.mailboxes(globals, false)?;
        let config = globals.config.as_deref().map(absolute).transpose()?;
        let config = config.map(|file| format!("--config={file}"));
        let agent = self.name.agent.as_ref().map(|name| format!("--agent={name}"));
        let flags: Vec<&str> =
            [&agent, &store, &config].into_iter().flatten().map(|it| &**it).collect();

        let hook = command_line(&[&[&path, "hook", self.program.hooks.name()], &*flags].concat())?;
        let can_wake = self.program.hooks.idle_wake().is_some();
        let hook = if self.wake && can_wake { hook + " --wake" } else { hook };
        let change = self.program.set_hook(scope, Some(&hook))?;
        let outcome = self.save(&change, ["Already in", "Would install in", "Installed in"])?;
        let events: Vec<_> =
            self.program.hooks.hooked_events().iter().map(|(event, _)| *event).collect();
        let mut lines = vec![outcome, format!("  {hook}"), format!("  at {}", events.join(", "))];
        if self.wake && !can_wake {
            lines.push("Gemini CLI cannot be woken. It reads its mail at your next prompt.".into());
        }
        if self.dry_run {
            return print_lines(&lines);
        }

        let mut send = vec![shortest_name(&path), "send"];
        send.extend(store.as_deref());
        send.extend(name.starts_with('-').then_some("--"));
        send.extend([&name, "main moved, rebase first"]);
        let mcp = command_line(&[&[&path, "mcp"], &*flags].concat())?;
        lines.extend([
            self.program.next_step.to_owned(),
            "To send mail to the one that runs in this directory:".to_owned(),
            format!("  {}", command_line(&send)?),
            "To let it send mail too:".to_owned(),
            format!("  {} {mcp}", self.program.add_mcp_command(scope)),
        ]);
        print_lines(&lines)?;
        if self.name.agent.is_none() && self.name.given().is_some() {
            output::note(
                "start the agent with the same DRIFT_GUARD_AGENT as here, or give --agent",
            );
        }
        if store.is_none() && env::var_os(STORE_VARIABLE).is_some_and(|value| !value.is_empty()) {
            output::note(format_args!("start the agent with the same {STORE_VARIABLE} as here"));
        }
        Ok(())
    }

    /// Saves unless this is a dry run, and says so in one of three ways.
    fn save(&self, change: &Change, [needless, would, did]: [&str; 3]) -> Result<String> {
        if !change.edited.is_empty() {
            let events = change.edited.join(", ");
            output::note(format_args!("you have edited the hook at {events}; it stays as it is"));
        }
        let verb = match (change.is_empty(), self.dry_run) {
            (true, _) => needless,
            (false, true) => would,
            (false, false) => change.save().map(|()| did)?,
        };
        Ok(format!("{verb} {}", change.path.display()))
    }
}

fn setup_parser() -> impl TypedValueParser<Value = &'static Setup> {
    let names = Setup::all().iter().map(|setup| setup.hooks.name());
    PossibleValuesParser::new(names).try_map(|name| {
        let is_named = |setup: &&Setup| setup.hooks.name().eq_ignore_ascii_case(&name);
        Setup::all().iter().find(is_named).ok_or("it is not a coding agent")
    })
}

fn print_lines(lines: &[String]) -> Result {
    output::print(lines.iter().map(|line| text::inert(line) + "\n").collect::<String>())
}
