//! What the other threads tell the one that draws.

use std::io;

use crossterm::event::Event;

use super::pages::Page;
use crate::commands::log::lines::Line;
use crate::{Error, Result};

pub enum Update {
    Input(io::Result<Event>),
    Page(Result<Page>),
    Line(Line),
    /// Why the log is not followed, or `None` once it is again.
    LogFailure(Option<Error>),
    /// How a send or a cancel ended.
    Done(Result<String>),
}
