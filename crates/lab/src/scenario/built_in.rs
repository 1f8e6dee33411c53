//! The scenarios that come with the command.

use super::script::Scenario;

const BUILT_IN: [&str; 5] = [
    include_str!("../../scenarios/status-ping.toml"),
    include_str!("../../scenarios/correction.toml"),
    include_str!("../../scenarios/flood.toml"),
    include_str!("../../scenarios/oversized-batch.toml"),
    include_str!("../../scenarios/last-call.toml"),
];

impl Scenario {
    /// The scenarios that `compare` runs by default.
    pub fn built_ins() -> Vec<Self> {
        let read = |text| Self::from_toml("", text).expect("the built-in scenarios are tested");
        BUILT_IN.into_iter().map(read).collect()
    }

    /// The built-in scenario of that name.
    pub fn built_in(name: &str) -> Option<Self> {
        let named = |scenario: &Self| drift_guard_core::words::same_word(&scenario.name, name);
        Self::built_ins().into_iter().find(named)
    }
}
