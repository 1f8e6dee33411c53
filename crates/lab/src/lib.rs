//! What `drift-guard compare` and [`eval`] run. **This crate's Rust API is outside the public
//! contract**, and may change in any release. The files and the JSON rows are inside it.
//!
//! The one design choice is that running and scoring are apart. A [`Scenario`] says what an agent
//! does and when mail arrives. [`run`] plays it and returns a [`Record`] of what the model was sent
//! and what the senders were told. [`score`] makes a [`Row`] from those two alone, so a record made
//! in a real runtime is scored by the same code.
//!
//! A [`Trace`] of many agents and days is too long for that. It becomes [`Traffic`], which is
//! replayed through the same real mailbox, with no requests written out.
//!
//! ```
//! use drift_guard_core::Policy;
//! use drift_guard_lab::{Mode, Scenario, run, score};
//!
//! let scenario = Scenario::built_in("status-ping").unwrap();
//! let record = run(&scenario, Mode::DriftGuard, &Policy::default())?;
//! let row = score(&scenario, &record)?;
//! assert_eq!((row.extra_model_calls, row.delivered), (0, 1));
//! # Ok::<(), drift_guard_lab::Error>(())
//! ```

mod error;
pub mod eval;
mod label;
mod plot;
mod reading;
mod recommend;
mod record;
mod run;
mod scenario;
mod score;
mod table;
mod trace;
mod traffic;
mod transcript;

pub use error::{Error, Result};
pub use plot::Timeline;
pub use recommend::{Recommendation, recommend};
pub use record::{HERMES_VERSION, Mode, Outcome, Record, Request};
pub use run::{run, run_all};
pub use scenario::{Arrival, Scenario, Step};
pub use score::{Row, SenderRow, first_block, score};
pub use table::table;
pub use trace::Trace;
pub use traffic::{Assumptions, Comparison, Traffic, TrafficRow};
