//! The lab's tests, as one binary.

mod built_ins;
mod files;
mod policies;
mod scoring;
mod traces;

use drift_guard_core::Policy;
use drift_guard_lab::{Mode, Row, Scenario, run, run_all, score};

fn scenario(toml: &str) -> Scenario {
    Scenario::from_toml("test", toml).unwrap()
}

/// Checks that every message is accounted for.
fn accounted(row: Row) -> Row {
    let unread = row.refused + row.evicted + row.held + row.blocked + row.returned;
    let stale = row.duplicates + row.superseded + row.expired;
    assert_eq!(row.delivered + unread + stale + row.lost_silently, row.sent, "{row:?}");
    row
}

/// Interrupt, queue, steer, fair, reject, drop-oldest, block.
fn rows(scenario: &Scenario) -> [Row; 7] {
    let policy = Policy::default();
    let rows = run_all(scenario, &policy).map(|record| score(scenario, &record.unwrap()).unwrap());
    rows.map(accounted).collect::<Vec<_>>().try_into().unwrap()
}

fn row_under(scenario: &Scenario, settings: &[(&str, &str)]) -> Row {
    let mut policy = Policy::default();
    settings.iter().for_each(|(name, value)| policy.set(name, value).unwrap());
    accounted(score(scenario, &run(scenario, Mode::DriftGuard, &policy).unwrap()).unwrap())
}
