//! Runs the examples, and tests the rig adapter in a real rig agent.

mod programs;
mod rig;
