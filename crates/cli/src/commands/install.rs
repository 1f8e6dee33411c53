//! `drift-guard install`.

use std::path::{self, Path, PathBuf};
use std::{env, io};

use drift_guard_adapters::BoundaryHook;
use drift_guard_adapters::hooks::CodingAgent;
use drift_guard_adapters::hooks::naming::name_of_directory;
use drift_guard_adapters::hooks::settings::{Change, Scope, SettingsError};
use drift_guard_store::{STORE_VARIABLE, redact};

use crate::coding_agent::{self, NameFlag};
use crate::globals::Globals;
use crate::{Error, Result, output, text};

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
    #[arg(value_parser = coding_agent::parser(), ignore_case = true)]
    program: &'static CodingAgent,

    /// Your own settings, for every project, or those of the project in this directory
    #[arg(long, value_enum, ignore_case = true, default_value = "user")]
    scope: ScopeFlag,

    #[command(flatten)]
    name: NameFlag,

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
        let project = env::current_dir().map_err(no_directory)?;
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
        let (path, store) = (locate(called_as)?, store_flag(globals)?);
        // A bad name, store or policy file is easier to notice now than in a hook.
        self.name.mailboxes(globals)?;
        let config = globals.config.as_deref().map(absolute).transpose()?;
        let config = config.map(|file| format!("--config={file}"));
        let agent = self.name.agent.as_ref().map(|name| format!("--agent={name}"));
        let flags: Vec<&str> =
            [&agent, &store, &config].into_iter().flatten().map(|it| &**it).collect();

        let hook = command_line(&[&[&path, "hook", self.program.name()], &*flags].concat())?;
        let change = self.program.set_hook(scope, Some(&hook))?;
        let outcome = self.save(&change, ["Already in", "Would install in", "Installed in"])?;
        let events: Vec<_> = self.program.hooked_events().iter().map(|(event, _)| *event).collect();
        let mut lines = vec![outcome, format!("  {hook}"), format!("  at {}", events.join(", "))];
        if self.dry_run {
            return print_lines(&lines);
        }

        let on_path = locate("drift-guard".as_ref()).is_ok_and(|found| found == path);
        let mut send = vec![if on_path { "drift-guard" } else { &path }, "send"];
        send.extend(store.as_deref());
        send.extend(name.starts_with('-').then_some("--"));
        send.extend([&name, "main moved, rebase first"]);
        let mcp = command_line(&[&[&path, "mcp"], &*flags].concat())?;
        lines.extend([
            self.program.next_step().to_owned(),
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

impl From<SettingsError> for Error {
    fn from(error: SettingsError) -> Self {
        match error {
            SettingsError::Io(..) => Self::Failed(error.to_string()),
            _ => Self::Usage(error.to_string()),
        }
    }
}

/// The `--store` flag, in a form that means the same in any directory.
fn store_flag(globals: &Globals) -> Result<Option<String>> {
    let Some(store) = &globals.store else { return Ok(None) };
    if redact(store) != *store {
        // Settings get committed, and an agent may show a hook's command to its model.
        return Err(Error::Usage(format!(
            "a password does not belong in an agent's settings \
             (leave out --store, and start the agent with {STORE_VARIABLE} set)"
        )));
    }
    let store = drift_guard_store::absolute(store).map_err(|it| Error::Usage(it.to_string()))?;
    Ok(Some(format!("--store={store}")))
}

/// The program's full path, since the agent's `PATH` may not be ours. Links are not followed, so
/// that it outlasts an upgrade. Under Python, `current_exe` would be the interpreter.
fn locate(called_as: &Path) -> Result<String> {
    if called_as.components().count() > 1 {
        return absolute(called_as);
    }
    let file = PathBuf::from(called_as).with_extension(env::consts::EXE_EXTENSION);
    let directories = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&directories).map(|it| it.join(&file)).find(|it| it.is_file());
    let missing = || Error::Usage("drift-guard is not on the PATH (run it by its path)".into());
    absolute(&found.ok_or_else(missing)?)
}

fn absolute(path: &Path) -> Result<String> {
    let whole = path::absolute(path).map_err(no_directory)?.into_os_string();
    whole.into_string().map_err(|path| Error::Usage(format!("the path {path:?} is not UTF-8")))
}

fn no_directory(error: io::Error) -> Error {
    Error::Failed(format!("cannot find the current directory: {error}"))
}

fn command_line(words: &[&str]) -> Result<String> {
    let quote = |word| shlex::try_quote(word).map_err(|error| Error::Usage(error.to_string()));
    let words = words.iter().map(|word| match word.split_once('=') {
        Some((flag, value)) if ["--agent", "--store", "--config"].contains(&flag) => {
            Ok(format!("{flag}={}", quote(value)?))
        }
        _ => quote(word).map(String::from),
    });
    Ok(words.collect::<Result<Vec<_>>>()?.join(" "))
}

fn print_lines(lines: &[String]) -> Result {
    output::print(lines.iter().map(|line| text::inert(line) + "\n").collect::<String>())
}
