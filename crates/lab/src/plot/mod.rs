//! One run as a picture: in each mode, its steps, and where each message was read or lost.

mod draw;
mod of_scenario;
mod of_traffic;
mod timeline;

pub use timeline::Timeline;
