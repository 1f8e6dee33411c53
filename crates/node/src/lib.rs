//! The native addon under the `drift-guard` npm package.
//!
//! It is private: `ts/core/native.ts` gives its types, and the package checks the arguments. Every
//! call that touches a mailbox runs in a [`lane`], never on JavaScript's thread.

#![allow(missing_debug_implementations, reason = "only JavaScript sees these types")]

mod delivery;
mod draft;
mod events;
mod fault;
mod lane;
mod loan;
mod mailbox;
mod open;
mod promise;
mod question;
mod registry;
mod values;
mod wait;
mod warnings;
