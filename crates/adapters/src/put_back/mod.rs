//! For runtimes that forget an edit after one request.

mod anchor;
mod bare_words;
mod cleaned;
mod handed_over;
mod images_beside;
mod layout;
mod opening;
mod plan;
mod prints;
mod spots;
mod wire_hook;

pub(crate) use cleaned::Cleaned;
pub use handed_over::PutBack;
pub(crate) use layout::Layout;
pub(crate) use plan::{plan, restore, restore_from};
pub(crate) use spots::mix;
pub use wire_hook::WireHook;
