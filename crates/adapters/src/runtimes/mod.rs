//! A file or folder for each runtime. The crate's root gives each its public path.

pub mod custom_loop;
pub mod hermes;
#[cfg(feature = "hooks")]
pub mod hooks;
pub mod langgraph;
pub mod proxy;
#[cfg(feature = "rig")]
pub mod rig;
