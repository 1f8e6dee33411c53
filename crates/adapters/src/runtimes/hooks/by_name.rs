//! Choosing a coding agent at run time.

use super::agent::CodingAgent;
use super::claude_code::CLAUDE_CODE;
use super::codex::CODEX;
use super::gemini::GEMINI;
use super::plugins::{OPENCODE, PI};

static ALL: [&CodingAgent; 5] = [&CLAUDE_CODE, &CODEX, &GEMINI, &OPENCODE, &PI];

impl CodingAgent {
    /// The coding agent of that name, in any letter case.
    pub fn named(name: &str) -> crate::Result<&'static Self> {
        crate::names::position("coding agent", name, &Self::names()).map(|index| ALL[index])
    }

    /// The names that [`named`](Self::named) knows.
    pub fn names() -> Vec<&'static str> {
        ALL.iter().map(|agent| agent.name).collect()
    }
}
