//! What a plot shows.

use drift_guard_core::{Leftover, Policy};

use crate::{HERMES_VERSION, Mode, Outcome};

/// What there is to draw. Times are in seconds from the start of the run.
#[derive(Debug)]
pub struct Timeline {
    pub(super) title: String,
    pub(super) lanes: Vec<Lane>,
}

#[derive(Debug)]
pub(super) struct Lane {
    pub name: [String; 2],
    pub bars: Vec<Bar>,
    pub messages: Vec<Journey>,
    /// The most bytes of new mail in one request.
    pub largest_request: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Bar {
    pub work: Work,
    pub from: f64,
    pub to: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Work {
    Model,
    ExtraCall,
    Tool,
    SkippedTool,
}

#[derive(Debug)]
pub(super) struct Journey {
    pub sender: String,
    pub sent: f64,
    /// It may be after the last bar, in a later run.
    pub read: Option<f64>,
    pub outcome: Outcome,
}

/// Each lane's mode, policy and name. A mailbox is shown with and without waking.
pub(super) fn contestants(policy: &Policy) -> Vec<(Mode, Policy, [String; 2])> {
    let hermes = |mode: Mode, about: &str| (mode, policy.clone(), [mode.to_string(), about.into()]);
    let released = format!("Hermes {HERMES_VERSION}");
    let mut all = vec![
        hermes(Mode::Interrupt, &released),
        hermes(Mode::Queue, &released),
        hermes(Mode::HermesSteer, &released),
        hermes(Mode::LaterSteer, "from source, not run"),
    ];
    let other = if policy.leftover == Leftover::Wake { Leftover::Hold } else { Leftover::Wake };
    for policy in [policy.clone(), policy.clone().with_leftover(other)] {
        let name = [
            Mode::DriftGuard.to_string(),
            format!("{}, leftover = {}", policy.overflow, policy.leftover),
        ];
        all.extend(policy.validate().is_ok().then_some((Mode::DriftGuard, policy, name)));
    }
    all
}
