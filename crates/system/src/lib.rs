//! What drift-guard reads from its machine: the policy file, and which agents still run.
//!
//! These are parts of `drift-guard-host`. They have a crate of their own because the store and the
//! adapters offer some of them too (`drift_guard_store::Config`,
//! `drift_guard_adapters::hooks::is_live`), and cannot depend on the host. Those paths are the
//! public ones; this crate's are outside the contract.

#[cfg(feature = "config")]
mod config;
mod directory;
pub mod encoding;
#[cfg(feature = "liveness")]
mod liveness;
#[cfg(feature = "liveness")]
mod process;
mod redact;

#[cfg(feature = "config")]
pub use config::{Config, ConfigError};
pub use directory::{name_of_directory, names_of_directory};
#[cfg(feature = "liveness")]
pub use liveness::{has_ended, identify, is_live, is_local, this_process};
#[cfg(feature = "liveness")]
pub use process::Process;
pub use redact::{is_keyword_list, mask_url, may_hold_options, redact};
