//! For [rig](https://docs.rs/rig/0.44) 0.44's agents. Needs the feature `rig`.
//!
//! ```
//! use drift_guard_adapters::rig::MailHook;
//! use drift_guard_core::Mailbox;
//! use rig_agent::{Agent, AgentBuilder};
//!
//! fn with_mail(builder: AgentBuilder, mailbox: &Mailbox) -> Agent {
//!     builder.add_hook(MailHook::new(mailbox.clone())).build()
//! }
//! ```

mod hook;
mod messages;
mod parked;

pub use hook::MailHook;
pub use messages::Rig;
