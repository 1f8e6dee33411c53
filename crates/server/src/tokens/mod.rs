//! Tokens, which fix who is speaking and what they may do.

mod grants;
mod keyring;
mod record;
mod table;

pub use grants::Grants;
pub(crate) use keyring::Keyring;
pub use record::Token;
pub use table::{add, list, revoke};
