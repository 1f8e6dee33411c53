//! What the command and the servers say alike, and other people's text made safe to show.

pub mod advice;
pub mod amendment;
pub mod look_alike;
pub mod summary;
pub mod text;
pub mod when;
