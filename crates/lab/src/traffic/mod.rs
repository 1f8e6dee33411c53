//! A trace of many agents and days, with runs that start and end.

pub(crate) mod agent;
mod all_agents;
mod assumptions;
mod comparison;
mod hermes;
mod mailbox;
mod reach;
mod reader;
pub(crate) mod replay;
mod row;
mod runs;
pub(crate) mod simulator;
pub(crate) mod tally;
mod waker;

pub use all_agents::Traffic;
pub use assumptions::Assumptions;
pub use comparison::Comparison;
pub use row::TrafficRow;
