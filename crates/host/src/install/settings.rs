//! What is installed in an agent's settings, and the changes that install something else.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::change::{Action, Change, left_alone, read};
use super::handlers::handlers_in;
use super::invocation::{Found, Invocation};
use super::plugins::Plugin;
use super::setup::{Kind, Scope, Servers, Setup};
use super::{json, merge, servers};
use crate::error::{Error, Result};

/// What an earlier `install` left in one scope.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Installed {
    /// Whether there is a hook.
    pub hook: bool,
    /// Whether it wakes the agent.
    pub wake: bool,
    /// Whether the MCP server is there too.
    pub mcp: bool,
}

impl Setup {
    /// A file that cannot be read holds nothing.
    pub fn installed(&self, scope: Scope<'_>) -> Installed {
        let text = self.hooks_file(scope).and_then(|path| read(&path).ok()).unwrap_or_default();
        if let Kind::Plugin(_) = self.kind {
            let Some((hook, mcp)) = Plugin::commands_in(&text) else { return Installed::default() };
            let wake = hook.iter().any(|word| word == "--wake");
            return Installed { hook: true, wake, mcp: mcp.is_some() };
        }
        let handlers = handlers_in(&json::parse(&text).unwrap_or_default(), self.hooks);
        Installed {
            hook: !handlers.is_empty(),
            wake: handlers.iter().any(|it| it.found.run.wake && !it.found.is_edited),
            mcp: self.server(scope).is_some_and(|it| !it.is_edited),
        }
    }

    /// The MCP server that has our name in that scope.
    fn server(&self, scope: Scope<'_>) -> Option<Found> {
        servers::server_in(&read_servers(&self.servers_file(scope)?).ok()?)
    }

    /// The change after which `run` is the only installed hook, or with `None`, after which there is
    /// none. A plugin is also what starts the MCP server, so `mcp` says whether it should.
    pub fn set_hook(
        &self,
        scope: Scope<'_>,
        run: Option<&Invocation>,
        mcp: bool,
    ) -> Result<Change> {
        let path = self.hooks_file(scope).ok_or_else(no_home)?;
        let files = match &self.kind {
            Kind::Settings(files) => files,
            Kind::Plugin(plugin) => return set_plugin(plugin, path, run, mcp),
        };
        let command = run.map(|run| run.hook_line(self.hooks)).transpose()?;
        let hook = run.zip(command.as_deref()).map(|(run, command)| merge::Hook {
            command,
            wakes: run.wake,
            lists_variables: files.lists_variables,
        });
        let mut edited = Vec::new();
        let change = Change::of_text(path, |old| {
            let new;
            (new, edited) = merge::set_hook(old, self.hooks, hook.as_ref())?;
            Ok(new)
        })?;
        let edited = (!edited.is_empty()).then(|| format!("the hook at {}", edited.join(", ")));
        Ok(Change { edited, ..change })
    }

    /// As [`set_hook`](Self::set_hook), for the MCP server. `None` if a plugin starts it.
    pub fn set_mcp(&self, scope: Scope<'_>, run: Option<&Invocation>) -> Result<Option<Change>> {
        let Kind::Settings(files) = &self.kind else { return Ok(None) };
        let path = self.servers_file(scope).ok_or_else(no_home)?;
        if servers::server_in(&read_servers(&path)?).is_some_and(|it| it.is_edited) {
            let edited = Some("the MCP server".into());
            return Ok(Some(Change { edited, ..Change::new(path, Action::Nothing) }));
        }
        let command = run.map(Invocation::mcp);
        let change = Change::of_text(path, |text| match files.servers {
            Servers::Toml => servers::set_in_toml(text, command.as_deref()),
            _ => servers::set_in_json(text, command.as_deref(), files.lists_variables),
        })?;
        Ok(Some(change))
    }
}

fn read_servers(path: &Path) -> Result<Value> {
    let is_toml = path.extension().is_some_and(|it| it == "toml");
    let parse = if is_toml { servers::parse_toml } else { json::parse };
    parse(&read(path)?).map_err(|problem| left_alone(path, &problem))
}

fn set_plugin(
    plugin: &Plugin,
    path: PathBuf,
    run: Option<&Invocation>,
    mcp: bool,
) -> Result<Change> {
    let Some(run) = run else {
        let is_ours = Plugin::commands_in(&read(&path)?).is_some();
        return Ok(Change::new(path, if is_ours { Action::Delete } else { Action::Nothing }));
    };
    Change::of_text(path, |old| {
        if !old.is_empty() && Plugin::commands_in(old).is_none() {
            return Err("`install` did not write it (move it away, and install again)".into());
        }
        Ok(plugin.text(&run.hook(plugin.hooks), mcp.then(|| run.mcp()).as_deref()))
    })
}

fn no_home() -> Error {
    Error::Invalid("cannot find the home directory (set HOME)".into())
}
