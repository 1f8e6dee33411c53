//! `drift-guard install`.

use std::env;
use std::path::Path;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use drift_guard_host::STORE_VARIABLE;
use drift_guard_host::doctor::obstacles;
use drift_guard_host::install::{
    Change, Invocation, Scope, Setup, command_line, current_directory, shortest_name,
};
use drift_guard_host::wording::text;

use crate::coding_agent::NameFlag;
use crate::globals::Globals;
use crate::{Error, Result, output};

const EXAMPLES: &str = "\
--agent, --store and --config become part of the hook's command.
A later install keeps waking and sending as they are, unless a flag says otherwise.

Examples:
  drift-guard install --wake --mcp
  drift-guard install codex --scope project --agent reviewer
  drift-guard install gemini --uninstall";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Whose settings to change [default: each one on the PATH]
    #[arg(value_parser = setup_parser(), ignore_case = true)]
    program: Option<&'static Setup>,

    /// Let mail wake the agent when it is idle (Gemini CLI cannot be woken)
    #[arg(long, overrides_with = "no_wake")]
    wake: bool,

    /// Turn waking off again
    #[arg(long)]
    no_wake: bool,

    /// Let the agent send mail too, through the MCP server
    #[arg(long, overrides_with = "no_mcp")]
    mcp: bool,

    /// Take the MCP server out again
    #[arg(long)]
    no_mcp: bool,

    /// Your own settings, for every project, or those of the project in this directory
    #[arg(long, value_enum, ignore_case = true, default_value = "user")]
    scope: ScopeFlag,

    #[command(flatten)]
    name: NameFlag,

    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,

    /// Take out the hook, waking and the MCP server
    #[arg(long, conflicts_with = "agent")]
    uninstall: bool,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum ScopeFlag {
    User,
    Project,
}

/// How a change is reported: when it is needless, in a dry run, and once it is made.
type Verbs = [&'static str; 3];

const ADD_HOOK: Verbs = ["Already in", "Would install in", "Installed in"];
const ADD_BLOCKED_HOOK: Verbs = [
    "A hook that cannot run yet is in",
    "Would put a hook that cannot run yet in",
    "Put a hook that cannot run yet in",
];
const REMOVE_HOOK: Verbs = ["No hook in", "Would remove from", "Removed from"];
const ADD_MCP: Verbs =
    ["The MCP server is already in", "Would put the MCP server in", "Put the MCP server in"];
const REMOVE_MCP: Verbs =
    ["No MCP server in", "Would remove the MCP server from", "Removed the MCP server from"];

impl Args {
    pub fn run(self, globals: &Globals, called_as: &Path) -> Result {
        let project = current_directory()?;
        let scope = match self.scope {
            ScopeFlag::User => Scope::User,
            ScopeFlag::Project => Scope::Project(&project),
        };
        let programs = self.programs(scope)?;
        if self.uninstall {
            if programs.is_empty() {
                return print_lines(&["No coding agent has the hook.".into()]);
            }
            return for_each(&programs, |setup| self.take_out(setup, scope));
        }

        let (store, config) = (globals.store.as_deref(), globals.config.as_deref());
        let run = Invocation::new(called_as, self.name.agent.as_deref(), store, config)?;
        // A bad name, store or policy file is easier to notice now than in a hook.
        self.name.mailboxes(globals, false)?;
        let (mut installed_any, mut without_mcp) = (false, Vec::new());
        let result = for_each(&programs, |setup| {
            let has_mcp = self.put_in(setup, scope, &run, &project)?;
            installed_any = true;
            without_mcp.extend((!has_mcp).then_some(setup));
            Ok(())
        });
        if installed_any && !self.dry_run {
            let name = self.name.given().unwrap_or_else(|| run.name_in(&project));
            self.advise(&run, &name, &without_mcp, scope)?;
        }
        result
    }

    fn programs(&self, scope: Scope<'_>) -> Result<Vec<&'static Setup>> {
        if let Some(program) = self.program {
            return Ok(vec![program]);
        }
        let is_meant =
            |setup: &&Setup| setup.is_on_path() || self.uninstall && setup.installed(scope).hook;
        let found: Vec<_> = Setup::all().iter().filter(is_meant).collect();
        if found.is_empty() && !self.uninstall {
            let programs: Vec<_> = Setup::all().iter().map(|setup| setup.program).collect();
            return Err(Error::Usage(format!(
                "no coding agent is on the PATH: looked for {} (name one, as in `drift-guard install codex`)",
                programs.join(", ")
            )));
        }
        Ok(found)
    }

    /// Returns whether the agent has the MCP server now.
    fn put_in(
        &self,
        setup: &'static Setup,
        scope: Scope<'_>,
        run: &Invocation,
        project: &Path,
    ) -> Result<bool> {
        let before = setup.installed(scope);
        let can_wake = setup.hooks.idle_wake().is_some();
        let wake = can_wake && (self.wake || before.wake && !self.no_wake);
        let mcp = self.mcp || before.mcp && !self.no_mcp;
        let mut run = run.clone();
        run.wake = wake;

        let change = setup.set_hook(scope, Some(&run), mcp)?;
        let obstacles = obstacles(setup, scope, project);
        let verbs = if obstacles.is_empty() { ADD_HOOK } else { ADD_BLOCKED_HOOK };
        let mut lines =
            vec![self.save(&change, verbs)?, format!("  {}", run.hook_line(setup.hooks)?)];
        if !setup.has_plugin() {
            let events: Vec<_> = setup.hooks.hooked_events().iter().map(|it| it.0).collect();
            lines.push(format!("  at {}", events.join(", ")));
        }
        if mcp && setup.has_plugin() {
            lines.push(format!("  {}", command_line(&run.mcp())?));
        }
        print_lines(&lines)?;
        if mcp || before.mcp {
            self.set_mcp(setup, scope, mcp.then_some(&run))?;
        }
        let title = setup.title;
        if !obstacles.is_empty() {
            let causes = obstacles.iter().map(|it| match &it.cure {
                Some(cure) => format!("{} ({cure})", it.cause),
                None => it.cause.clone(),
            });
            let causes = causes.collect::<Vec<_>>().join("; ");
            return Err(Error::Failed(format!("no mail can reach {title}: {causes}")));
        }

        let waking = match (self.wake, wake, before.wake) {
            (true, false, _) => Some(format!(
                "{title} cannot be woken: when it is idle, its mail waits for your next prompt."
            )),
            (true, true, _) if setup.needs_first_prompt() => Some(format!(
                "Mail wakes {title} when it is idle, once you give it a first prompt."
            )),
            (true, true, _) => Some(format!("Mail wakes {title} when it is idle.")),
            (false, true, _) => Some("Waking stays on (--no-wake turns it off).".into()),
            (false, false, true) => Some("Waking is turned off.".into()),
            (false, false, false) => None,
        };
        let sending =
            (mcp && !self.mcp).then(|| "Sending stays on (--no-mcp turns it off).".into());
        let next_step = (!self.dry_run).then(|| setup.next_step.into());
        print_lines(&[waking, sending, next_step].into_iter().flatten().collect::<Vec<_>>())?;
        Ok(mcp)
    }

    fn take_out(&self, setup: &Setup, scope: Scope<'_>) -> Result {
        let had_mcp = setup.installed(scope).mcp;
        print_lines(&[self.save(&setup.set_hook(scope, None, false)?, REMOVE_HOOK)?])?;
        if had_mcp { self.set_mcp(setup, scope, None) } else { Ok(()) }
    }

    fn set_mcp(&self, setup: &Setup, scope: Scope<'_>, run: Option<&Invocation>) -> Result {
        let Some(change) = setup.set_mcp(scope, run)? else { return Ok(()) };
        print_lines(&[self.save(&change, if run.is_some() { ADD_MCP } else { REMOVE_MCP })?])
    }

    /// Saves unless this is a dry run, and says so.
    fn save(&self, change: &Change, [needless, would, did]: Verbs) -> Result<String> {
        if let Some(edited) = &change.edited {
            output::note(format_args!("you have edited {edited}; it stays as it is"));
        }
        let verb = match (change.is_empty(), self.dry_run) {
            (true, _) => needless,
            (false, true) => would,
            (false, false) => change.save().map(|()| did)?,
        };
        Ok(format!("{verb} {}", change.path.display()))
    }

    fn advise(
        &self,
        run: &Invocation,
        name: &str,
        without_mcp: &[&Setup],
        scope: Scope<'_>,
    ) -> Result {
        let store = run.store.as_ref().map(|store| format!("--store={store}"));
        let mut send = vec![shortest_name(&run.program), "send"];
        send.extend(store.as_deref());
        send.extend(name.starts_with('-').then_some("--"));
        send.extend([name, "main moved, rebase first"]);
        let mut lines = vec![
            "To send mail to the one that runs in this directory:".to_owned(),
            format!("  {}", command_line(&send)?),
        ];
        let by_hand = self.program.and_then(|setup| setup.add_mcp_command(scope));
        match (without_mcp, by_hand) {
            ([], _) => {}
            (_, Some(add)) => lines.extend([
                "To let it send mail too:".to_owned(),
                format!("  {add} {}", command_line(&run.mcp())?),
            ]),
            (_, None) => lines.push("To let it send mail too, install again with --mcp.".into()),
        }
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
}

/// Of several agents, one that fails does not stop the others.
fn for_each(
    programs: &[&'static Setup],
    mut change: impl FnMut(&'static Setup) -> Result,
) -> Result {
    if let [only] = programs {
        return change(only);
    }
    let mut failed = Vec::new();
    for setup in programs {
        print_lines(&[format!("{}:", setup.title)])?;
        if let Err(error) = change(setup) {
            output::report(&error);
            failed.push(setup.name());
        }
        output::print("\n")?;
    }
    if failed.is_empty() {
        return Ok(());
    }
    Err(Error::Failed(format!("not done for {}", failed.join(", "))))
}

fn setup_parser() -> impl TypedValueParser<Value = &'static Setup> {
    PossibleValuesParser::new(Setup::all().iter().map(Setup::name))
        .try_map(|name| Setup::named(&name).ok_or("it is not a coding agent"))
}

fn print_lines(lines: &[String]) -> Result {
    output::print(lines.iter().map(|line| text::inert(line) + "\n").collect::<String>())
}
