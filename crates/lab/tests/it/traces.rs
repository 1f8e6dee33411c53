use std::time::Duration;

use drift_guard_lab::{Result, Scenario, Trace};

use crate::row_under;

fn trace(times: &[&str]) -> Result<Scenario> {
    let line = |time| format!("{{\"at\": {time}, \"sender\": \"a\", \"text\": \"hi\"}}\n");
    read(&times.iter().map(line).collect::<String>())
}

fn read(text: &str) -> Result<Scenario> {
    Scenario::from_trace("test", &Trace::read(text)?, Duration::from_secs(10))
}

#[test]
fn times_become_steps_from_the_earliest() {
    let scenario = trace(&["126", "100", "104.9", "105"]).unwrap();
    let moments: Vec<_> = scenario.arrivals.iter().map(|sent| (sent.step, sent.tool)).collect();
    assert_eq!(moments, [(1, None), (1, None), (1, Some(1)), (3, Some(1))]);
    assert_eq!(row_under(&scenario, &[]).delivered, 4);
}

#[test]
fn a_time_is_read_as_people_record_it() {
    let plain = trace(&["0", "90"]).unwrap();
    assert_eq!(trace(&["\"0s\"", "\"1m 30s\""]).unwrap(), plain);
    for later in [
        "1769851890",
        "1769851890000",
        "1769851890000000",
        "1769851890000000000",
        "\"1769851890000\"",
        "\"2026-01-31T09:31:30\"",
        "\"2026-01-31 09:31:30,000\"",
        "\"2026-01-31 09:31:30.0+00:00\"",
        "\"2026-01-31T09:31:30+0000\"",
        "\"2026-01-31T10:31:30+01:00\"",
        "\"2026-01-31 04:31:30-05\"",
        "\"2026-01-31 10:31:30 +0100\"",
        "\"2026-01-31 09:31:30 UTC\"",
        "\"2026/01/31 09:31:30\"",
        "\"31/Jan/2026:10:31:30 +0100\"",
        "\"Sat, 31 Jan 2026 09:31:30 GMT\"",
    ] {
        assert_eq!(trace(&["\"2026-01-31T09:30:00Z\"", later]).unwrap(), plain, "{later}");
    }
}

#[test]
fn other_names_are_understood_and_unknown_fields_are_noted() {
    let text = r#"{"ts": 1, "from": "a", "text": "hi", "kind": null, "channel": "web", "run": 7}"#;
    assert_eq!(read(text).unwrap(), trace(&["1"]).unwrap());
    let notes = Trace::read(text).unwrap().notes();
    assert_eq!(notes, [r#"unknown fields were passed over: "channel", "run""#]);
}

#[test]
fn dates_with_and_without_an_offset_are_noted() {
    let line = |at| format!("{{\"at\": \"{at}\", \"sender\": \"a\", \"text\": \"hi\"}}\n");
    let text = ["2026-01-31 09:30", "2026-01-31 09:30+01:00"].map(line).concat();
    assert!(Trace::read(&text).unwrap().notes()[0].ends_with("those were read as UTC"));
}

#[test]
fn a_followed_log_counts_each_message_once() {
    let log = r#"{"at": 5, "seq": 1, "sender": "a", "text": "hi", "fate": "pending"}
        {"at": 5, "seq": 1, "sender": "a", "text": "hi", "fate": "delivered", "read_at": 9}
        {"at": null, "seq": 2, "sender": "a", "text": null, "fate": "delivered"}"#;
    assert_eq!(read(log).unwrap(), trace(&["1"]).unwrap());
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
        (trace(&["0", "[1]"]), "line 2: at: invalid type"),
        (trace(&["0", "\"01/02/2026 09:30\""]), "line 2: at is \"01/02/2026 09:30\"; expected"),
        (trace(&["20260131093000"]), "line 1: at is \"20260131093000\"; expected"),
        (trace(&["0", "1e9"]), "line 2: this is 11574d from line 1, and a trace can cover at most"),
        (read(r#"{"at": 1, "run": "begin"}"#), "line 1: run is \"begin\"; expected \"start\""),
        (read(&"x\n".repeat(Trace::MAX_LINES + 1)), "a trace can have at most 5,000,000 lines"),
        (trace(&["0", "}"]), "line 2: this is not one JSON object"),
        (read("\n{\"sender\": \"a\", \"text\": \"hi\"}"), "line 2: missing field `at`"),
        (
            read("{\"at\": 1, \"sender\": \"a\", \"txt\": \"hi\"}"),
            "line 1: missing field `text` (the line has \"",
        ),
        (read("\n"), "the trace holds no message"),
    ] {
        let error = result.unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
}
