use drift_guard_core::{Overflow, Policy};
use drift_guard_lab::{Mode, Row, Scenario, Traffic, TrafficRow, run, score};
use serde_json::{Value, json};

use crate::{accounted, mail, policy, scenario, traffic, with};

fn mark(at: f64, run: &str) -> Value {
    json!({"at": at, "agent": "a", "run": run})
}

fn ours(traffic: &Traffic, settings: &[(&str, &str)]) -> TrafficRow {
    let policy = policy(settings);
    let row = traffic.compare(&policy, &[policy.overflow]).unwrap().rows.pop().unwrap();
    accounted(row.row.clone());
    row
}

#[test]
fn mail_during_the_last_call_waits_for_the_next_run_or_costs_a_call() {
    let traffic = traffic([0.0, 52.0, 86_400.0].map(|at| mail(at, "user")));
    let held = ours(&traffic, &[]);
    assert_eq!((held.row.model_calls, held.row.delivered, held.users_late), (12, 3, 1));
    assert_eq!(held.mean_wait_ms, Some((86_400 - 52) * 1000 / 3));
    let woken = ours(&traffic, &[("leftover", "wake")]);
    assert_eq!(
        (woken.row.extra_model_calls, woken.users_late, woken.mean_wait_ms),
        (1, 0, Some(1000))
    );
    let returned = ours(&traffic, &[("leftover", "return")]);
    assert_eq!((returned.row.returned, returned.users_unread), (1, 1));
}

#[test]
fn an_idle_agent_is_woken_as_wake_idle_and_max_wakes_say() {
    let mut lines = vec![mail(0.0, "user")];
    lines.extend([100.0, 200.0].map(|at| mail(at, "ci")));
    lines.push(with(mail(300.0, "pm"), "question", true));
    lines.extend([400.0, 500.0].map(|at| mail(at, "ci")));
    let traffic = traffic(lines);
    let figures = |wake_idle| {
        let row = ours(&traffic, &[("wake_idle", wake_idle)]).row;
        (row.extra_model_calls, row.delivered, row.held)
    };
    assert_eq!(["off", "direct", "all"].map(figures), [(0, 1, 5), (1, 4, 2), (3, 4, 2)]);
    let hermes = &traffic.compare(&Policy::default(), &[]).unwrap().later_steer[0].row;
    assert_eq!((hermes.extra_model_calls, hermes.delivered), (5, 6));
}

#[test]
fn a_row_sums_agents_that_share_nothing() {
    let burst = |agent: &'static str| (0..3).map(move |_| with(mail(0.0, "ci"), "agent", agent));
    let row = ours(&traffic(burst("a").chain(burst("b"))), &[("max_messages", "2")]).row;
    assert_eq!((row.model_calls, row.delivered, row.refused), (12, 4, 2));
    assert_eq!((row.senders.len(), row.senders[0].sent), (1, 6));
}

#[test]
fn recorded_steps_are_used_and_others_are_fitted_to_the_run() {
    let figures = |marks: &[(f64, &str)]| {
        let marks = marks.iter().map(|&(at, run)| mark(at, run));
        let row = ours(&traffic(marks.chain([mail(1.0, "ci")])), &[]);
        (row.row.model_calls, row.mean_wait_ms)
    };
    assert_eq!(figures(&[(0.0, "start"), (600.0, "step"), (601.0, "end")]), (2, Some(599_000)));
    assert_eq!(figures(&[(0.0, "start"), (25.0, "end")]), (3, Some(9000)));
    assert_eq!(figures(&[(0.0, "start"), (3.0, "end")]), (1, None));
    // A run with no end, one with no start, and one of a year.
    assert_eq!(figures(&[(0.0, "start"), (1000.0, "start"), (1001.0, "end")]), (7, Some(9000)));
    assert_eq!(figures(&[(26.0, "end"), (27.0, "end")]), (3, Some(0)));
    assert_eq!(figures(&[(0.0, "start"), (31_536_005.0, "end")]), (3_153_601, Some(9000)));
}

#[test]
fn the_prompt_of_a_recorded_run_is_no_extra_call_in_any_mode() {
    let traffic = traffic([mail(0.0, "user"), mark(0.2, "start"), mark(30.0, "end")]);
    let all = traffic.compare(&Policy::default(), Overflow::ALL).unwrap();
    for row in all.rows.iter().chain(&all.waking).chain(&all.later_steer) {
        assert_eq!((row.row.extra_model_calls, row.mean_wait_ms), (0, Some(200)), "{row:?}");
    }
}

#[test]
fn a_log_shows_when_an_agent_was_running() {
    let line =
        json!({"at": 0, "agent": "a", "seq": 1, "sender": "ci", "text": "hi", "fate": "delivered"});
    for kind in ["peer", "user"] {
        let line = with(line.clone(), "kind", kind);
        let unread = with(with(with(line.clone(), "at", 9000), "seq", 2), "fate", "pending");
        let row = ours(&traffic([with(line, "read_at", 3600), unread]), &[]);
        assert_eq!((row.mean_wait_ms, row.row.held), (Some(3_600_000), 1), "{kind}");
    }
}

/// A scenario is scored by its requests, and held to the real Hermes. This holds the replay to that.
#[test]
fn one_run_of_traffic_has_the_figures_of_the_same_scenario() {
    let mixed = scenario(
        r#"step = [{repeat = 3}]
        message = [
            {step = 1, during = "model", sender = "a", text = "once", id = 7, repeat = 2},
            {step = 1, sender = "b", text = "build {n}%", key = "build", repeat = 5},
            {step = 2, sender = "c", kind = "user", text = "stop"},
            {step = 4, sender = "a", text = "late"},
        ]"#,
    );
    for scenario in [mixed, Scenario::built_in("flood").unwrap()] {
        let end = scenario.steps.len() as f64 * 10.0 + 5.0;
        let lines = (scenario.arrivals.iter()).map(|it| {
            with(with(json!(it.message), "agent", "a"), "at", it.at.as_secs_f64() + 0.001)
        });
        let traffic = traffic(lines.chain([mark(0.0, "start"), mark(end, "end")]));
        let policy = policy(&[("leftover", "wake")]);
        let all = traffic.compare(&policy, Overflow::ALL).unwrap();
        for TrafficRow { row, .. } in all.rows.into_iter().chain(all.later_steer) {
            let policy = policy.clone().with_overflow(row.policy.unwrap_or_default());
            let scored = score(&scenario, &run(&scenario, row.mode, &policy).unwrap()).unwrap();
            // What is left of a cut result depends on how the tool's own output began.
            let bytes_injected = if row.mode == Mode::HermesSteer {
                row.bytes_injected
            } else {
                scored.bytes_injected
            };
            assert_eq!(row, Row { scenario: "test".into(), bytes_injected, ..scored });
        }
    }
}
