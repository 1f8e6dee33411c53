//! What a client says of a request in its headers.

use serde_json::Value;

/// Codex's comes first: its subagents have their own thread within one session.
const CONVERSATION: [&str; 3] = ["thread-id", "x-claude-code-session-id", "x-session-id"];
const SUBAGENT: [&str; 3] = ["x-claude-code-agent-id", "x-parent-session-id", "x-openai-subagent"];
/// Each has the value `main`, or another.
const KIND: [&str; 2] = ["x-drift-guard-request", "x-claude-code-request-class"];
const CODEX_TURN: &str = "x-codex-turn-metadata";
const MAX_ID_BYTES: usize = 512;

/// What a request's headers say.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declared {
    /// The name under which its blocks are kept.
    pub conversation: String,
    pub(super) is_main: Option<bool>,
    pub(super) is_subagents: bool,
}

impl Declared {
    /// `header` gives the value of the header with that name, which is in lower case.
    pub fn of<'a>(header: impl Fn(&str) -> Option<&'a str>) -> Self {
        let first = |names: &[&str]| {
            names.iter().find_map(|name| header(name).map(str::trim).filter(|it| !it.is_empty()))
        };
        let id = first(&CONVERSATION).unwrap_or_default();
        let is_main = first(&KIND).map(|kind| kind.eq_ignore_ascii_case("main"));
        Self {
            conversation: format!("proxy:{}", &id[..id.floor_char_boundary(MAX_ID_BYTES)]),
            is_main: is_main.or_else(|| is_codex_main(header(CODEX_TURN)?)),
            is_subagents: first(&SUBAGENT).is_some(),
        }
    }
}

fn is_codex_main(metadata: &str) -> Option<bool> {
    let metadata: Value = serde_json::from_str(metadata).ok()?;
    let is_turn = metadata["request_kind"].as_str()? == "turn";
    Some(is_turn && metadata["thread_source"].as_str().is_none_or(|source| source == "user"))
}
