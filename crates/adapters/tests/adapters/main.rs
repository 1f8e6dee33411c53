//! The adapters, through their public API.

mod bare_words;
mod client;
mod conformance;
mod delivery;
mod feed;
mod formats;
mod hermes;
#[cfg(feature = "hooks")]
mod hooks;
mod hops;
mod images;
mod inject;
mod langgraph;
mod large;
mod life_cycle;
mod look_alikes;
mod proxy;
mod put_back;
mod put_back_turns;
mod support;
mod wire;
mod zero_turn;
