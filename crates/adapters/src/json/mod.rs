//! Reading and editing JSON that is held either as a [`serde_json::Value`] or as text.
//!
//! A `Value` of dense JSON takes up to 37 times the size of its text. So whatever comes as text is
//! read where it lies, and all that reads a request is written once, against [`Json`].

mod check;
mod document;
mod list;
mod scan;
mod splice;
mod view;

pub(crate) use check::readable;
pub use document::{Document, Text};
pub(crate) use list::List;
pub(crate) use splice::splice;
pub(crate) use view::Elements;
pub use view::Json;
