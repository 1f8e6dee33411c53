//! What a server's failures do to an evaluation.

use std::time::Duration;

use drift_guard_testkit::Model;
use serde_json::{Value, json};

use super::solver::{ANYTHING, solve};
use super::wire::{Act, Server};
use super::{ONE_RUN, column, command, eval, saved};
use crate::sandbox::{Ran, Sandbox};

const KEY: &str = "sk-not/a-real-key";
const SPENT_QUOTA: &str = r#"{"error": {"message": "pay", "code": "insufficient_quota"}}"#;

fn counts(report: &Value) -> Value {
    let row = &report["rows"][0];
    json!([row["n"], row["failed"], row["succeeded"]])
}

#[test]
fn a_429_is_waited_out_and_costs_the_run_nothing() {
    let server = Server::start(|number| match number {
        1 => Act::Reply(429, Some("Retry-After: 2"), "slow down".into()),
        _ => Act::Solve,
    });
    let ran = eval(&Sandbox::new(), &server.url(), &format!("{ONE_RUN} --json"));
    let said = "trying again in 2.0 s: the server answered 429: slow down";
    let report: Value = ran.says(0, said).parse().unwrap();
    let seen = server.seen();
    assert!(seen[2].at - seen[1].at >= Duration::from_secs(2));
    assert_eq!(counts(&report), json!([1, 0, 1]));
    let means = ["calls", "prompt_tokens", "completion_tokens"];
    assert_eq!(means.map(|name| report["rows"][0][name]["value"].clone()), [3.0, 300.0, 21.0]);
}

#[test]
fn every_passing_failure_is_tried_again() {
    let at_once = Some("retry-after-ms: 1");
    let server = Server::start(move |number| match number {
        0 => Act::Reply(200, None, "<html>a gateway's page".into()),
        1 => Act::Reply(503, Some("Retry-After: Sun, 06 Nov 1994 08:49:37 GMT"), String::new()),
        2 => Act::Reply(408, at_once, String::new()),
        3 => Act::Reply(500, at_once, String::new()),
        _ => Act::Solve,
    });
    let report = eval(&Sandbox::new(), &server.url(), &format!("{ONE_RUN} --json")).json();
    assert_eq!((counts(&report), server.seen().len()), (json!([1, 0, 1]), 4 + 3));
}

#[test]
fn a_web_page_in_place_of_the_api_stops_it_at_once() {
    let server = Server::start(|_| Act::Reply(200, Some("Content-Type: text/html"), "<p>".into()));
    eval(&Sandbox::new(), &server.url(), ONE_RUN).says(1, "a web page (check the base URL)");
    assert_eq!(server.seen().len(), 1);
}

#[test]
fn a_failed_request_is_no_wrong_answer_and_is_sent_again_by_the_next_evaluation() {
    type Failure = fn() -> Act;
    let failures: [(Failure, &str); 4] = [
        (|| Act::Hang, "no reply within 3s"),
        (|| Act::error(400, "too \u{1b}[2Jlong"), "400: too"),
        (|| Act::error(500, "oops"), "500: oops"),
        (|| Act::Reply(200, None, " ".repeat(5 << 20)), "the reply is over 4 MiB"),
    ];
    for (failure, reason) in failures {
        let server = Server::start(move |number| if number == 4 { failure() } else { Act::Solve });
        let (sandbox, flags) = (Sandbox::new(), "--arm no-mail --tasks 3 --retries 0 --json");
        let ran = eval(&sandbox, &server.url(), &format!("{flags} --timeout 3s"));
        assert!(!ran.stderr.contains('\u{1b}'), "{ran:?}");
        let report: Value = ran.says(0, reason).parse().unwrap();
        assert_eq!(counts(&report), json!([2, 1, 2]));
        assert_eq!(report["rows"][0]["success_rate"]["value"], 1.0);

        assert_eq!(counts(&eval(&sandbox, &server.url(), flags).json()), json!([3, 0, 3]));
        assert_eq!(server.seen().len(), 3 * 3 + 1);
    }
}

#[test]
fn what_no_retry_can_mend_stops_the_evaluation_early() {
    type Failure = fn() -> Act;
    let failures: [(Failure, &str, usize); 6] = [
        (|| Act::error(401, "no"), "401 (check the API key): no", 1),
        (|| Act::error(404, "no"), "404 (check the base URL and the model)", 1),
        (|| Act::Reply(307, Some("Location: /elsewhere"), String::new()), "307 (check", 1),
        (|| Act::Reply(429, Some("Retry-After: 3600"), String::new()), "to wait 3600 s", 1),
        (|| Act::Reply(429, None, SPENT_QUOTA.into()), "429 (check the account's quota): pay", 1),
        (|| Act::error(400, "no temperature"), "400 (try --param temperature=null)", 5),
    ];
    for (failure, reason, most_requests) in failures {
        let server = Server::start(move |_| failure());
        assert_eq!(eval(&Sandbox::new(), &server.url(), "").says(1, reason), "");
        assert!(server.seen().len() <= most_requests, "{reason}");
    }
}

#[test]
fn a_task_that_always_fails_holds_up_no_other_and_is_asked_once_for_each_system_prompt() {
    let model = Model::start_with(|_, request| {
        (request["tools"][0]["function"]["name"] != "open_page").then(|| solve(request, ANYTHING))
    });
    let report = eval(&Sandbox::new(), &model.url(), "--tasks 3 --json").json();
    assert_eq!(column(&report, "noise", "/failed"), [1.0; 6]);
    assert_eq!(column(&report, "noise", "/succeeded"), [2.0; 6]);
    assert_eq!(model.refusals().len(), 3);
    eval(&Sandbox::new(), &model.url(), "--tasks 1").says(1, "every run failed");
}

#[test]
fn a_mistyped_flag_leaves_the_last_report_as_it_is() {
    let server = Server::start(|number| if number < 3 { Act::Solve } else { Act::error(404, "") });
    let sandbox = Sandbox::new();
    eval(&sandbox, &server.url(), ONE_RUN).ok();
    let files = || ["runs.jsonl", "report.json", "report.svg"].map(|name| saved(&sandbox, name));
    let before = files();
    eval(&sandbox, &(server.url() + "1"), ONE_RUN).says(1, "404");
    assert_eq!(files(), before);
}

#[test]
fn figures_that_could_mislead_come_with_a_caution() {
    let cut_off = json!({"choices": [{"message": {}, "finish_reason": "length"}]}).to_string();
    let server = Server::start(move |_| Act::Reply(200, None, cut_off.clone()));
    let ran = eval(&Sandbox::new(), &server.url(), "--tasks 1 --json");
    for caution in ["20 runs had a reply cut off", "18 runs ended before the mail", "call tools"] {
        assert!(ran.stderr.contains(caution), "{ran:#?}");
    }
    let report = ran.json();
    assert!(report["rows"].as_array().unwrap().iter().all(|row| row["follow_rate"].is_null()));
}

#[test]
fn a_server_that_goes_down_leaves_a_report_of_the_runs_so_far() {
    let server = Server::start(|number| if number < 6 { Act::Solve } else { Act::error(502, "") });
    let sandbox = Sandbox::new();
    eval(&sandbox, &server.url(), "--retries 0").says(1, "the same command resumes");
    let report: Value = saved(&sandbox, "report.json").parse().unwrap();
    assert_eq!(counts(&report)[0], 1);
    assert!(report["stopped"].as_str().unwrap().starts_with("5 tasks in a row failed"));
}

#[test]
fn the_key_is_sent_and_never_written_even_if_the_server_repeats_it() {
    let server = Server::start(|number| match number {
        0 => Act::Reply(200, None, json!({"choices": [{"message": {"content": KEY}}]}).to_string()),
        1 => Act::Reply(400, None, format!(r#"{{"error": "{}"}}"#, KEY.replace('/', "\\/"))),
        _ => Act::Reply(401, None, format!("wrong key {KEY} at /v1?key=also-not-a-real-key")),
    });
    let sandbox = Sandbox::new();
    let url = server.url() + "?key=also-not-a-real-key";
    let mut command = command(&sandbox, &url, "--arm no-mail --api-key-env MY_KEY");
    let ran = Ran::of(command.env("MY_KEY", format!("{KEY}\r\n")).env("OPENAI_API_KEY", "other"));
    assert_eq!(server.seen()[0].authorization, Some(format!("Bearer {KEY}")));

    let files = ["replies.jsonl", "runs.jsonl", "report.json", "report.svg"];
    let written = format!("{ran:?} {:?}", files.map(|name| saved(&sandbox, name)));
    assert!(!written.contains("a-real-key"), "{written}");
    ran.says(1, "wrong key ***");
}
