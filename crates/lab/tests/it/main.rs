//! The lab's tests, as one binary.

mod built_ins;
mod files;
mod plots;
mod policies;
mod recommend;
mod scoring;
mod traces;
mod traffic;

use drift_guard_core::Policy;
use drift_guard_lab::{Assumptions, Mode, Row, Scenario, Trace, Traffic, run, run_all, score};
use serde_json::{Value, json};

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
    let record = run(scenario, Mode::DriftGuard, &policy(settings)).unwrap();
    accounted(score(scenario, &record).unwrap())
}

fn policy(settings: &[(&str, &str)]) -> Policy {
    let mut policy = Policy::default();
    settings.iter().for_each(|(name, value)| policy.set(name, value).unwrap());
    policy
}

/// A line of a trace. A sender named `user` is of that kind.
fn mail(at: f64, sender: &str) -> Value {
    let kind = if sender == "user" { "user" } else { "peer" };
    json!({"at": at, "agent": "a", "sender": sender, "kind": kind, "text": "hello"})
}

fn with(mut line: Value, field: &str, value: impl Into<Value>) -> Value {
    line[field] = value.into();
    line
}

/// A run that is not recorded takes 55 s: five steps of 10 s, and the answer.
fn traffic(lines: impl IntoIterator<Item = Value>) -> Traffic {
    let text: String = lines.into_iter().map(|line| format!("{line}\n")).collect();
    Traffic::new("test", Trace::read(&text).unwrap(), Assumptions::default()).unwrap()
}
