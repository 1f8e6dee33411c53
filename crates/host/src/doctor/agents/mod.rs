//! Each coding agent's own rules for which hooks it runs.

mod claude_code;
mod codex;
mod gemini;
mod opencode;
mod pi;

use super::rules::Rules;
use crate::install::Setup;

pub(super) fn rules_of(setup: &Setup) -> &'static dyn Rules {
    match setup.program {
        "claude" => &claude_code::ClaudeCode,
        "codex" => &codex::Codex,
        "gemini" => &gemini::Gemini,
        "pi" => &pi::Pi,
        _ => &opencode::OpenCode,
    }
}
