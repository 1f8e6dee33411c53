//! The processes of this machine.

mod caller;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod portable;
mod types;

pub(crate) use types::Machine;
pub use types::Process;
