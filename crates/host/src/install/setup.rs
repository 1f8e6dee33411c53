//! Where each coding agent keeps its hooks, and what to tell its user.

use std::env;
use std::path::{Path, PathBuf};

use drift_guard_adapters::hooks::{CLAUDE_CODE, CODEX, CodingAgent, GEMINI};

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
pub struct Setup {
    /// The protocol that its hooks speak.
    pub hooks: &'static CodingAgent,
    /// In the home directory, or in a project.
    directory: &'static str,
    file: &'static str,
    /// The variable that moves the user's `directory`, and the path from its value to there.
    user_directory: (&'static str, &'static str),
    /// What the user must do before the agent runs a new hook.
    pub next_step: &'static str,
    /// The start of its command that adds an MCP server: for the user, and for a project.
    add_mcp: [&'static str; 2],
}

static ALL: [Setup; 3] = [
    Setup {
        hooks: &CLAUDE_CODE,
        directory: ".claude",
        file: "settings.json",
        user_directory: ("CLAUDE_CONFIG_DIR", ""),
        next_step: "Start Claude Code, or restart it. It runs hooks only in folders that you trust.",
        add_mcp: ["claude mcp add --scope user drift-guard --", "claude mcp add drift-guard --"],
    },
    Setup {
        hooks: &CODEX,
        directory: ".codex",
        file: "hooks.json",
        user_directory: ("CODEX_HOME", ""),
        next_step: "Codex skips these hooks until you approve them: start codex, and at \
                    \"Hooks need review\" review and trust them (or type /hooks).",
        add_mcp: ["codex mcp add drift-guard --"; 2],
    },
    Setup {
        hooks: &GEMINI,
        directory: ".gemini",
        file: "settings.json",
        user_directory: ("GEMINI_CLI_HOME", ".gemini"),
        next_step: "Start Gemini CLI, or restart it. It runs hooks only in folders that you trust.",
        add_mcp: ["gemini mcp add --scope user drift-guard", "gemini mcp add drift-guard"],
    },
];

impl Setup {
    /// Every coding agent that can be set up.
    pub fn all() -> &'static [Self] {
        &ALL
    }

    /// The agent's settings file, unless that is in a home directory which cannot be found.
    pub(super) fn settings_file(&self, scope: Scope<'_>) -> Option<PathBuf> {
        let (variable, below) = self.user_directory;
        let directory = match (scope, env::var_os(variable).filter(|value| !value.is_empty())) {
            (Scope::Project(project), _) => project.join(self.directory),
            (Scope::User, Some(moved)) => Path::new(&moved).join(below),
            (Scope::User, None) => env::home_dir()?.join(self.directory),
        };
        Some(directory.join(self.file))
    }

    /// The agent's command that adds an MCP server, up to the server's own command line.
    pub fn add_mcp_command(&self, scope: Scope<'_>) -> &'static str {
        self.add_mcp[usize::from(matches!(scope, Scope::Project(_)))]
    }
}
