//! The plugins for the coding agents that have no hooks. Each is installed as one TypeScript file.

use std::env;
use std::path::{Path, PathBuf};

use drift_guard_adapters::hooks::{self, CodingAgent};
use serde_json::json;

const HEADING: &str =
    "// Written by `drift-guard install`, which replaces this file. Do not edit it.";
const COMMANDS: &str = "const COMMANDS: Commands = ";

/// The plugin for one coding agent.
#[derive(Debug)]
pub struct Plugin {
    /// The protocol that it speaks to `drift-guard hook`.
    pub hooks: &'static CodingAgent,
    /// The agent's name on the `PATH`.
    pub program: &'static str,
    /// What the user must do before the agent runs it.
    pub next_step: &'static str,
    user_directory: fn() -> Option<PathBuf>,
    project_directory: &'static str,
    /// Within either directory.
    file: &'static str,
    /// Each imports only from those before it.
    sources: &'static [&'static str],
}

/// OpenCode's plugin.
pub static OPENCODE: Plugin = Plugin {
    hooks: &hooks::OPENCODE,
    program: "opencode",
    next_step: "Start OpenCode, or restart it.",
    user_directory: || {
        let usual = || Some(variable("XDG_CONFIG_HOME").or(in_home(".config"))?.join("opencode"));
        variable("OPENCODE_CONFIG_DIR").or_else(usual)
    },
    project_directory: ".opencode",
    file: "plugins/drift-guard.ts",
    sources: &[include_str!("hook.ts"), include_str!("opencode.ts")],
};

/// pi's extension.
pub static PI: Plugin = Plugin {
    hooks: &hooks::PI,
    program: "pi",
    next_step: "Start pi, or type /reload. It runs a project's extensions only if you trust it.",
    user_directory: || {
        let Some(moved) = variable("PI_CODING_AGENT_DIR") else { return in_home(".pi/agent") };
        moved.strip_prefix("~").map_or(Some(moved.clone()), in_home)
    },
    project_directory: ".pi",
    file: "extensions/drift-guard.ts",
    sources: &[include_str!("hook.ts"), include_str!("pi.ts")],
};

impl Plugin {
    /// Where the agent looks for it: in that project, or else among the user's own files. `None` if
    /// the home directory cannot be found.
    pub fn file(&self, project: Option<&Path>) -> Option<PathBuf> {
        let directory = match project {
            Some(project) => project.join(self.project_directory),
            None => (self.user_directory)()?,
        };
        Some(directory.join(self.file))
    }

    /// The whole file, which runs the command `hook`, and gives the agent the tools of the server `mcp`.
    pub fn text(&self, hook: &[String], mcp: Option<&[String]>) -> String {
        let commands = json!({"hook": hook, "mcp": mcp});
        let mut text = format!("{HEADING}\n{COMMANDS}{commands};\n");
        // The sources become one module. OpenCode would take a second export for another plugin.
        for line in self.sources.iter().flat_map(|source| source.lines()) {
            if line.contains(" from \"./") || line.starts_with("declare const COMMANDS") {
                continue;
            }
            let private = line.strip_prefix("export ").filter(|it| !it.starts_with("default "));
            text.extend([private.unwrap_or(line), "\n"]);
        }
        text
    }

    /// The `hook` and `mcp` that [`text`](Self::text) was given, unless another wrote this file.
    pub fn commands_in(text: &str) -> Option<(Vec<String>, Option<Vec<String>>)> {
        let mut lines = text.lines();
        lines.next().filter(|line| *line == HEADING)?;
        let commands = lines.next()?.strip_prefix(COMMANDS)?.strip_suffix(';')?;
        let mut commands: serde_json::Map<_, _> = serde_json::from_str(commands).ok()?;
        let hook = serde_json::from_value(commands.remove("hook")?).ok()?;
        Some((hook, serde_json::from_value(commands.remove("mcp")?).ok()?))
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn in_home(path: &(impl AsRef<Path> + ?Sized)) -> Option<PathBuf> {
    Some(env::home_dir()?.join(path))
}
