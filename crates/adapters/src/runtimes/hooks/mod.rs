//! Coding agents that run a command at each boundary: Claude Code, Codex and Gemini CLI as a hook,
//! and OpenCode and pi through a plugin.
//!
//! The agent writes an event to the command's stdin and reads an answer from its stdout. So here
//! the transcript is the event, and placing mail replaces it with the answer.
//!
//! ```
//! use drift_guard_adapters::{BoundaryHook, hooks::CLAUDE_CODE};
//! use drift_guard_core::{Mailbox, Message};
//!
//! let mailbox = Mailbox::default();
//! mailbox.send(Message::new("ci", "main moved"))?;
//!
//! let mut event = serde_json::json!({"hook_event_name": "PostToolBatch"});
//! CLAUDE_CODE.deliver(&mailbox, &mut event)?;
//! let block = event["hookSpecificOutput"]["additionalContext"].as_str().unwrap();
//! assert!(block.ends_with("\n- from ci: main moved"));
//! # Ok::<(), drift_guard_adapters::Error>(())
//! ```
//!
//! Those calls count mail as delivered once it is in the answer. The `drift-guard hook` command waits
//! for evidence that the model has read it.
//!
//! The hidden items serve `drift-guard-host` and the command, and are outside the public contract.

mod agent;
mod answer;
mod by_name;
mod claude_code;
mod codex;
mod event;
mod evidence;
mod files;
mod gemini;
mod moment;
mod notes;
mod plugins;
mod protocol;
mod subagent;
mod transcript;
mod wording;

pub use agent::CodingAgent;
#[doc(hidden)]
pub use agent::IdleWake;
#[doc(hidden)]
pub use answer::{Answer, settle_after_end};
pub use claude_code::CLAUDE_CODE;
pub use codex::CODEX;
pub use drift_guard_system::is_live;
#[doc(hidden)]
pub use event::Event;
pub use gemini::GEMINI;
#[doc(hidden)]
pub use moment::Moment;
pub use plugins::{OPENCODE, PI};
#[doc(hidden)]
pub use transcript::transcript_has_lately;
#[doc(hidden)]
pub use wording::{HookWording, WAKE_PROMPT};

#[doc(hidden)]
pub mod naming {
    pub use drift_guard_system::name_of_directory;
}
