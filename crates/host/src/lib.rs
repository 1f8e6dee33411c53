//! What every front end needs: opening and configuring mailboxes, an agent's name, whether it is
//! live, and installing and checking its hooks.
//!
//! The command, the MCP server and the Python package all open mailboxes here, so they agree on
//! the store and the policy. This crate's API is outside the public contract.

pub mod activity;
pub mod attach;
pub mod bindings;
mod damage;
pub mod doctor;
mod error;
mod hints;
pub mod install;
mod listing;
mod mailboxes;
pub mod naming;
mod open;
mod settings;
mod team;
mod waker;
pub mod wording;

pub use damage::check_before_sending;
pub use drift_guard_store::{STORE_VARIABLE, default_location, on_upgrade};
pub use drift_guard_system::{Config, encoding, is_live, mask_url};
pub use error::{Error, Result};
pub use hints::may_mean_many;
pub use listing::{Agents, Row};
pub use mailboxes::Mailboxes;
pub use open::builder;
pub use settings::Settings;
pub use waker::Waker;
