//! What `drift-guard eval` runs: generated tool tasks on a real model, with mail in mid-task.
//!
//! The one design choice is that a run is a pure function of the [`Plan`] and the model's replies,
//! and that every reply is saved under a hash of its request. That is all there is to resuming.
//! It also pairs the arms exactly: until mail makes them differ, they share the very same replies.

mod arm;
mod channel;
mod combined;
mod driver;
mod episode;
mod event;
mod folder;
mod interrupt;
mod model;
mod note;
mod plan;
mod plot;
mod report;
mod stats;
mod task;

pub use arm::{Arm, Mail};
pub use combined::Combined;
pub use driver::evaluate;
pub use event::Event;
pub use model::Endpoint;
pub use note::Note;
pub use plan::Plan;
pub use report::{Contrast, Report, Row};
pub use stats::Estimate;
