//! Where each coding agent keeps its hooks and MCP servers, and what to tell its user.

use std::env;
use std::path::{Path, PathBuf};

use drift_guard_adapters::BoundaryHook;
use drift_guard_adapters::hooks::{CLAUDE_CODE, CODEX, CodingAgent, GEMINI};

use super::plugins::{OPENCODE, PI, Plugin};

/// Whose settings.
#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    /// The user's, which hold in every project.
    User,
    /// Those of the project in this directory.
    Project(&'a Path),
}

/// How one coding agent is set up.
#[derive(Debug)]
#[non_exhaustive]
pub struct Setup {
    /// The protocol that its hooks speak.
    pub hooks: &'static CodingAgent,
    /// Its name in a sentence.
    pub title: &'static str,
    /// Its name on the `PATH`.
    pub program: &'static str,
    /// What the user must do before the agent runs a new hook.
    pub next_step: &'static str,
    pub(crate) kind: Kind,
}

/// What makes an agent run the hook.
#[derive(Debug)]
pub(crate) enum Kind {
    Settings(Files),
    Plugin(&'static Plugin),
}

#[derive(Debug)]
pub(crate) struct Files {
    /// In the home directory, or in a project.
    directory: &'static str,
    hooks: &'static str,
    /// The variable that moves the user's `directory`, and the path from its value to there.
    user_directory: (&'static str, &'static str),
    pub(super) servers: Servers,
    /// Whether it may withhold a variable that a command's `env` does not list.
    pub lists_variables: bool,
    /// The start of its command that adds an MCP server: for the user, and for a project.
    add_mcp: [&'static str; 2],
}

/// Where an agent lists its MCP servers.
#[derive(Clone, Copy, Debug)]
pub(super) enum Servers {
    BesideHooks,
    /// In `config.toml`.
    Toml,
    /// In the user's `.claude.json`, or a project's `.mcp.json`.
    ClaudeCode,
}

static ALL: [Setup; 5] = [
    Setup {
        hooks: &CLAUDE_CODE,
        title: "Claude Code",
        program: "claude",
        next_step: "Start Claude Code, or restart it. It runs hooks only in folders that you trust.",
        kind: Kind::Settings(Files {
            directory: ".claude",
            hooks: "settings.json",
            user_directory: ("CLAUDE_CONFIG_DIR", ""),
            servers: Servers::ClaudeCode,
            lists_variables: false,
            add_mcp: [
                "claude mcp add --scope user drift-guard --",
                "claude mcp add drift-guard --",
            ],
        }),
    },
    Setup {
        hooks: &CODEX,
        title: "Codex",
        program: "codex",
        next_step: "Codex skips these hooks until you approve them: start codex, and at \
                    \"Hooks need review\" review and trust them (or type /hooks).",
        kind: Kind::Settings(Files {
            directory: ".codex",
            hooks: "hooks.json",
            user_directory: ("CODEX_HOME", ""),
            servers: Servers::Toml,
            lists_variables: false,
            add_mcp: ["codex mcp add drift-guard --"; 2],
        }),
    },
    Setup {
        hooks: &GEMINI,
        title: "Gemini CLI",
        program: "gemini",
        next_step: "Start Gemini CLI, or restart it. It runs hooks only in folders that you trust.",
        kind: Kind::Settings(Files {
            directory: ".gemini",
            hooks: "settings.json",
            user_directory: ("GEMINI_CLI_HOME", ".gemini"),
            servers: Servers::BesideHooks,
            lists_variables: true,
            add_mcp: ["gemini mcp add --scope user drift-guard", "gemini mcp add drift-guard"],
        }),
    },
    Setup::with_plugin("OpenCode", &OPENCODE),
    Setup::with_plugin("pi", &PI),
];

impl Setup {
    const fn with_plugin(title: &'static str, plugin: &'static Plugin) -> Self {
        let Plugin { hooks, program, next_step, .. } = *plugin;
        Self { hooks, title, program, next_step, kind: Kind::Plugin(plugin) }
    }

    /// Every coding agent that can be set up.
    pub fn all() -> &'static [Self] {
        &ALL
    }

    /// The one with that name, or whose program has it, in any letter case.
    pub fn named(name: &str) -> Option<&'static Self> {
        ALL.iter().find(|it| [it.name(), it.program].iter().any(|it| it.eq_ignore_ascii_case(name)))
    }

    /// Its name in our commands.
    pub fn name(&self) -> &'static str {
        self.hooks.name()
    }

    /// Whether the user has it.
    pub fn is_on_path(&self) -> bool {
        which::which(self.program).is_ok()
    }

    /// Whether its hook is run by a plugin, and not at the events of its settings.
    pub fn has_plugin(&self) -> bool {
        matches!(self.kind, Kind::Plugin(_))
    }

    /// Whether it runs no hook until its first prompt, and so cannot be woken before.
    pub fn needs_first_prompt(&self) -> bool {
        [CODEX.name(), OPENCODE.hooks.name()].contains(&self.name())
    }

    /// The file with its hooks, unless that is in a home directory which cannot be found.
    pub(crate) fn hooks_file(&self, scope: Scope<'_>) -> Option<PathBuf> {
        match (&self.kind, scope) {
            (Kind::Settings(files), _) => Some(files.directory(scope)?.join(files.hooks)),
            (Kind::Plugin(plugin), Scope::User) => plugin.file(None),
            (Kind::Plugin(plugin), Scope::Project(project)) => plugin.file(Some(project)),
        }
    }

    /// The file with its MCP servers, unless a plugin starts ours.
    pub(crate) fn servers_file(&self, scope: Scope<'_>) -> Option<PathBuf> {
        let Kind::Settings(files) = &self.kind else { return None };
        Some(match (files.servers, scope) {
            (Servers::BesideHooks, _) => self.hooks_file(scope)?,
            (Servers::Toml, _) => files.directory(scope)?.join("config.toml"),
            (Servers::ClaudeCode, Scope::Project(project)) => project.join(".mcp.json"),
            (Servers::ClaudeCode, Scope::User) => {
                files.moved().or_else(env::home_dir)?.join(".claude.json")
            }
        })
    }

    /// The agent's command that adds an MCP server, up to the server's own command line.
    pub fn add_mcp_command(&self, scope: Scope<'_>) -> Option<&'static str> {
        let Kind::Settings(files) = &self.kind else { return None };
        Some(files.add_mcp[usize::from(matches!(scope, Scope::Project(_)))])
    }
}

impl Files {
    fn directory(&self, scope: Scope<'_>) -> Option<PathBuf> {
        match scope {
            Scope::Project(project) => Some(project.join(self.directory)),
            Scope::User => self.moved().or_else(|| Some(env::home_dir()?.join(self.directory))),
        }
    }

    fn moved(&self) -> Option<PathBuf> {
        let (variable, below) = self.user_directory;
        Some(Path::new(&env::var_os(variable).filter(|value| !value.is_empty())?).join(below))
    }
}
