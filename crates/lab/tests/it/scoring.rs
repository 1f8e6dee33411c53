use drift_guard_core::Policy;
use drift_guard_lab::{Mode, Record, Row, Scenario, run, score, table};
use serde_json::{Value, json};

use crate::{rows, scenario};

fn ping() -> (Scenario, Record) {
    let scenario = Scenario::built_in("status-ping").unwrap();
    let record = run(&scenario, Mode::DriftGuard, &Policy::default()).unwrap();
    (scenario, record)
}

#[test]
fn a_record_of_whole_requests_in_json_scores_the_same() {
    let (scenario, record) = ping();
    let mut transcript = vec![json!({"role": "system", "content": "You are an agent."})];
    let whole = record.requests.iter().map(|request| {
        transcript.extend(request.messages.clone());
        json!({"messages": transcript})
    });
    let foreign = json!({
        "mode": "drift-guard",
        "policy": "fair",
        "requests": whole.collect::<Vec<Value>>(),
        "outcomes": ["accepted"],
    });
    let copy: Scenario = serde_json::from_value(json!(scenario)).unwrap();
    let row = score(&copy, &serde_json::from_value(foreign).unwrap()).unwrap();
    assert_eq!(row, score(&scenario, &record).unwrap());
    assert_eq!(serde_json::from_value::<Row>(json!(row)).unwrap(), row);
}

#[test]
fn our_own_claim_of_delivery_counts_for_nothing() {
    let (scenario, mut record) = ping();
    record.requests[2].messages[1]["content"] = json!("result of tool call 2.1");
    let row = score(&scenario, &record).unwrap();
    assert_eq!((row.delivered, row.lost_silently, row.bytes_injected), (0, 1, 0));
}

#[test]
fn a_record_of_something_else_is_an_error() {
    let spoilers: [fn(&mut Record); 3] = [
        |record| record.outcomes.clear(),
        |record| record.requests.truncate(2),
        |record| record.requests[1].kept = 9,
    ];
    for spoil in spoilers {
        let (scenario, mut record) = ping();
        spoil(&mut record);
        assert!(score(&scenario, &record).unwrap_err().to_string().contains("does not fit"));
    }
}

#[test]
fn a_lost_message_is_not_credited_by_a_look_alike_or_a_twin() {
    let lossy = scenario(
        r#"step = [{tools = 3, result_bytes = 70000}, {}]
        message = [
            {step = 1, sender = "a", text = "lost"},
            {step = 1, sender = "a", text = "twin"},
            {step = 2, sender = "a", text = "twin"},
            {step = 2, sender = "{m1}", text = "not {m1} at all"},
        ]"#,
    );
    let [_, _, steer, ..] = rows(&lossy);
    assert_eq!((steer.delivered, steer.lost_silently, steer.steps_of_delay), (2, 2, Some(0)));
}

#[test]
fn a_scenarios_text_cannot_reach_the_terminal_or_widen_the_table() {
    let wide = "日".repeat(80);
    let hostile = scenario(&format!(
        r#"name = "a\u001b[2J\u202e\nb"
        about = "{wide}"
        step = [{{}}]
        message = [{{step = 1, sender = "a", text = "x", key = "k", repeat = 2000}}]"#
    ));
    let rows = rows(&hostile);
    let table = table(&[hostile], &rows);
    assert!(table.contains(r"a\u{1b}[2J\u{202e}\nb: 日") && table.contains("stale"), "{table}");
    let width = |line: &str| line.chars().map(|c| 1 + usize::from(!c.is_ascii())).sum::<usize>();
    assert!(table.lines().all(|line| width(line) <= 100), "{table}");
}
