//! Puts a mailbox's mail into the request that an agent was about to send anyway.
//!
//! The one design choice is that an adapter only answers questions: is this a boundary, and which
//! [`Edit`]s would place these blocks? Taking, editing and committing are written once, in the
//! provided methods of [`BoundaryHook`].
//!
//! ```
//! use drift_guard_adapters::{BoundaryHook, wire::Format};
//! use drift_guard_core::{Mailbox, Message};
//! use serde_json::json;
//!
//! let mailbox = Mailbox::default();
//! mailbox.send(Message::new("pm", "use the staging db"))?;
//!
//! let mut messages = json!([
//!     {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "query"}}]},
//!     {"role": "tool", "tool_call_id": "1", "content": "3 rows"},
//! ]);
//! Format::OpenAiChat.deliver(&mailbox, &mut messages)?;
//! assert_eq!(
//!     messages[1]["content"],
//!     "3 rows\n[drift-guard site=tool_result_appendix]\n- from pm: use the staging db",
//! );
//! # Ok::<(), drift_guard_adapters::Error>(())
//! ```

mod by_name;
pub mod conformance;
pub mod custom_loop;
mod delivery;
mod edit;
mod error;
mod feed;
pub mod hermes;
mod hook;
#[cfg(feature = "hooks")]
#[path = "runtimes/hooks/mod.rs"]
pub mod hooks;
pub mod json_text;
pub mod langgraph;
mod outcome;
mod put_back;
#[cfg(feature = "rig")]
pub mod rig;
pub mod wire;

pub use by_name::{adapter, adapter_names};
pub use delivery::Staged;
pub use edit::Edit;
pub use error::{Error, Result};
pub use feed::{Fed, feed, feed_channel};
pub use hook::{Boundary, BoundaryHook};
pub use outcome::{Outcome, Skip};
pub use put_back::PutBack;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/adapters.md")]
struct AdaptersDoc;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/writing-an-adapter.md")]
struct WritingAnAdapterDoc;

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;
