//! The adapters, through their public API.

mod conformance;
mod delivery;
mod feed;
mod hermes;
mod inject;
mod langgraph;
mod put_back;
mod support;
mod wire;
mod zero_turn;
