use std::time::Duration;

use drift_guard_lab::{Result, Scenario};

use crate::row_under;

fn trace(times: &[&str]) -> Result<Scenario> {
    let line = |time| format!("{{\"at\": {time}, \"sender\": \"a\", \"text\": \"hi\"}}\n");
    read(&times.iter().map(line).collect::<String>())
}

fn read(text: &str) -> Result<Scenario> {
    Scenario::from_trace("test", text, Duration::from_secs(10))
}

#[test]
fn times_become_steps_from_the_earliest() {
    let scenario = trace(&["126", "100", "104.9", "105"]).unwrap();
    let moments: Vec<_> = scenario.arrivals.iter().map(|sent| (sent.step, sent.tool)).collect();
    assert_eq!(moments, [(1, None), (1, None), (1, Some(1)), (3, Some(1))]);
    assert_eq!(row_under(&scenario, &[]).delivered, 4);
}

#[test]
fn a_time_is_seconds_a_duration_or_a_date() {
    let plain = trace(&["0", "90.5"]).unwrap();
    assert_eq!(trace(&["\"0s\"", "\"1m 30s 500ms\""]).unwrap(), plain);
    let dates = ["\"2026-01-31T09:30:00Z\"", "\"2026-01-31 09:31:30.5+00:00\""];
    assert_eq!(trace(&dates).unwrap(), plain);
}

#[test]
fn a_time_to_live_runs_from_the_exact_time() {
    let sent_at = |time| {
        let late = format!(r#"{{"at": {time}, "sender": "a", "text": "brief", "ttl": "2s"}}"#);
        let text = format!("{{\"at\": 0, \"sender\": \"a\", \"text\": \"hi\"}}\n{late}");
        row_under(&read(&text).unwrap(), &[]).expired
    };
    assert_eq!((sent_at(7), sent_at(9)), (1, 0));
}

#[test]
fn a_bom_crlf_and_blank_lines_change_nothing() {
    let saved = "\u{feff}\r\n{\"at\": 1, \"sender\": \"a\", \"text\": \"hi\"}\r\n \r\n";
    assert_eq!(read(saved).unwrap(), trace(&["1"]).unwrap());
}

#[test]
fn an_error_names_the_line_and_the_cause() {
    for (result, expected) in [
        (trace(&["0", "-1"]), "line 2: at is \"-1\"; expected seconds"),
        (trace(&["0", "null"]), "line 2: at: invalid type"),
        (trace(&["0", "1e9"]), "line 2: this is 31years"),
        (trace(&["0", "}"]), "line 2: this is not one JSON object"),
        (read("\n{\"sender\": \"a\", \"text\": \"hi\"}"), "line 2: missing field `at`"),
        (read("{\"at\": 1, \"sender\": \"a\", \"txt\": \"hi\"}"), "line 1: unknown field `txt`"),
        (read("\n"), "the trace holds no message"),
    ] {
        let error = result.unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
}
