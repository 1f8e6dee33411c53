//! A subscription to the changes of messages' fates.

use drift_guard_core as core;
use napi_derive::napi;

use crate::draft::duration;
use crate::lane::{InLane, Lane};
use crate::values::Event;
use crate::wait::Wait;

#[napi]
pub struct Events(InLane<core::Events>);

impl Events {
    pub(crate) fn new(events: core::Events, lane: Lane) -> Self {
        Self(InLane::new(events, lane))
    }
}

#[napi]
impl Events {
    #[napi(catch_unwind)]
    pub fn position(&self) -> String {
        self.0.position().to_string()
    }

    /// The next of the events that have been fetched. It does no I/O.
    #[napi(catch_unwind)]
    pub fn pop(&self) -> Option<Event> {
        self.0.pop().map(Event::from)
    }

    /// A wait until there is an event to `pop`. It gives false if the time ran out.
    #[napi(catch_unwind)]
    pub fn fill(&self, timeout: Option<f64>) -> Wait {
        Wait::new(&self.0.lane, self.0.start_fill(timeout.map(duration)), Ok)
    }
}
