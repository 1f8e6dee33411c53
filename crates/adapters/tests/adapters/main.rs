//! The adapters, through their public API.

mod conformance;
