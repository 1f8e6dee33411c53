//! The mailbox for running LLM agents.
//!
//! A message sent to a busy agent is held, then handed over at the agent's next step boundary,
//! inside the request it was about to send anyway. The one design choice is that delivery has two
//! steps: [`Mailbox::take`] lends a [`Batch`], and only [`Batch::commit`] removes its messages. A
//! batch that is dropped, by an error, a panic or a cancelled future, goes back to the front.
//!
//! ```
//! use drift_guard_core::{Mailbox, Message};
//!
//! let mailbox = Mailbox::default();
//! mailbox.send(Message::new("pm", "use the staging db"))?;
//!
//! let mut tool_result = String::from("3 rows");
//! if let Some(batch) = mailbox.take()? {
//!     for block in batch.blocks() {
//!         block.append_to(&mut tool_result);
//!     }
//!     batch.commit()?;
//! }
//! assert_eq!(
//!     tool_result,
//!     "3 rows\n[drift-guard site=tool_result_appendix]\n- from pm: use the staging db",
//! );
//! # Ok::<(), drift_guard_core::Error>(())
//! ```
//!
//! This crate knows no framework, wire format or database. The `tokio` feature adds the `*_async`
//! methods. Every change of a message's [`Fate`] is a `tracing` event with the target
//! `drift_guard`; no event holds a message's text.

mod batch;
mod error;
mod fate;
mod hand_back;
mod mailbox;
mod message;
mod policy;
mod presence;
mod receipt;
mod registry;
pub mod render;
#[doc(hidden)]
pub mod report;
mod rules;
mod signal;
mod status;
#[doc(hidden)]
pub mod store;
mod sync;
mod take_options;
#[cfg(feature = "testing")]
#[doc(hidden)]
pub mod testing;
mod time;
#[doc(hidden)]
pub mod words;

pub use batch::Batch;
pub use error::{Error, Refusal, Result, StoreError};
pub use fate::{Eviction, Fate, Sent, Undeliverable};
pub use hand_back::HandBack;
pub use mailbox::{Leftovers, Mailbox, MailboxBuilder, Waited};
pub use message::{Entry, Kind, Message, Seq};
pub use policy::{Dedup, Leftover, Overflow, Policy, Site};
pub use presence::Presence;
pub use receipt::{Receipt, Settlement};
pub use registry::Registry;
pub use render::Block;
pub use status::{Counters, Status};
pub use take_options::TakeOptions;
pub use time::{Clock, ManualClock, Timestamp};
