//! What the packages for other languages have in common, under their own types and errors.

mod delivery;
mod mail;

pub use delivery::{Editing, Editor, at, failure, limited, resumed_word, take_options};
pub use mail::{end_damaged, in_full, names, position, store_error_word, users_block};
