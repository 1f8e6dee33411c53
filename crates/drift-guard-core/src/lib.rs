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
//! methods. Every change of a message's [`Fate`] is an [`Event`] in its mailbox's log, and a
//! `tracing` event with the target `drift_guard`; neither holds a message's text.

mod attachment;
mod batch;
mod entry;
mod error;
mod event;
mod fate;
#[doc(hidden)]
pub mod fork;
mod hand_back;
mod listener;
mod log;
mod mailbox;
mod message;
mod per_store;
mod policy;
mod presence;
mod question;
mod receipt;
mod registry;
pub mod render;
#[doc(hidden)]
pub mod report;
mod rules;
mod run_claim;
mod signal;
mod status;
#[doc(hidden)]
pub mod store;
mod subscription;
mod sync;
mod take_options;
#[cfg(feature = "testing")]
#[doc(hidden)]
pub mod testing;
mod time;
#[doc(hidden)]
pub mod waiting;
#[doc(hidden)]
pub mod words;

#[doc(hidden)]
pub use attachment::Excerpt;
pub use attachment::{Attachment, Image};
pub use batch::Batch;
pub use entry::{Entry, Seq};
pub use error::{Error, Refusal, Result, StoreError, StoreErrorKind};
pub use event::{Event, Position};
pub use fate::{Amended, Eviction, Fate, Posted, Sent, Undeliverable};
pub use hand_back::HandBack;
pub use log::{LogQuery, Logged};
#[doc(hidden)]
pub use mailbox::{Glance, Neighbours, Proxied, RealBlocks, on_loss, on_warning};
pub use mailbox::{Leftovers, Mailbox, MailboxBuilder, Waited};
pub use message::{Kind, Message};
pub use policy::{Dedup, Leftover, LookAlikes, Overflow, Policy, Site, UserMail, WakeIdle};
pub use presence::Presence;
#[doc(hidden)]
pub use presence::Waker;
pub use question::{Answer, Asked, InReplyTo, Question};
pub use receipt::{Receipt, Settlement};
pub use registry::{Log, Pruned, Registry};
pub use render::Block;
pub use run_claim::RunClaim;
pub use status::{Counters, PassedOver, Status};
pub use subscription::Events;
pub use take_options::TakeOptions;
pub use time::{Clock, ManualClock, Timestamp};
