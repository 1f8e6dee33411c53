//! The life cycle of mail in a model request, written once for every adapter.

mod bare_words;
mod delivery;
mod failure;
mod loan;
mod renewal;
mod requests;
mod saved;
mod take_out;

pub use delivery::{At, Delivery};
pub use failure::Failure;
