//! Puts a mailbox's mail into the request that an agent was about to send anyway.
//!
//! The one design choice is that an adapter only answers questions: is this a boundary, and which
//! [`Edit`]s would place these blocks? That is a [`BoundaryHook`]. The rest is written once, in
//! [`Delivery`], which counts mail as delivered when the model has begun to answer it.
//!
//! ```
//! use drift_guard_adapters::{Delivery, wire::Format};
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
//! let mut delivery = Delivery::new(mailbox);
//! delivery.before(&Format::OpenAiChat, &mut messages)?;
//! assert_eq!(
//!     messages[1]["content"],
//!     "3 rows\n[drift-guard site=tool_result_appendix]\n- from pm: use the staging db",
//! );
//! delivery.answered(); // or `failed`
//! # Ok::<(), drift_guard_adapters::Error>(())
//! ```

mod boundary_hook;
mod by_name;
pub mod conformance;
mod edit;
mod error;
mod feed;
mod json;
pub mod json_text;
mod life_cycle;
mod look_alikes;
mod names;
mod outcome;
mod put_back;
mod record;
mod runtimes;
mod staged;
pub mod wire;

pub use boundary_hook::{Boundary, BoundaryHook};
pub use by_name::{adapter, adapter_names};
pub use drift_guard_core::report::Resumed;
pub use edit::Edit;
pub use error::{Error, Result};
pub use feed::{Fed, feed, feed_channel};
pub use life_cycle::{At, Delivery, Failure};
pub use look_alikes::remove_look_alikes;
#[doc(hidden)]
pub use look_alikes::remove_look_alikes_before;
pub use outcome::{Outcome, Skip};
pub use put_back::{PutBack, WireHook};
#[cfg(feature = "hooks")]
pub use runtimes::hooks;
#[doc(hidden)]
pub use runtimes::proxy;
#[cfg(feature = "rig")]
pub use runtimes::rig;
pub use runtimes::{custom_loop, hermes, langgraph};
pub use staged::Staged;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct AdaptersDoc;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/writing-an-adapter.md")]
struct WritingAnAdapterDoc;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/conversations.md")]
struct ConversationsDoc;

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;
