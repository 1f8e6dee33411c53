use serde_json::{Value, json};

use crate::sandbox::Sandbox;

fn last_row(sandbox: &Sandbox, args: &[&str]) -> Value {
    let mut output = sandbox.run(&[&["compare", "--json"], args].concat()).json();
    output["rows"].as_array_mut().unwrap().pop().unwrap()
}

#[test]
fn with_no_argument_it_runs_every_built_in_shows_a_block_and_makes_no_store() {
    let sandbox = Sandbox::new();
    let text = sandbox.run(&["compare"]).ok();
    assert_eq!(text.matches("\nhermes-steer ").count(), 5, "{text}");
    assert!(text.contains("a model of Hermes Agent 0.19.0"), "{text}");
    assert!(
        text.contains("    [drift-guard site=tool_result_appendix]\n    - from pm: "),
        "{text}"
    );
    assert!(text.lines().all(|line| line.len() <= 100), "{text}");
    assert!(!sandbox.store().exists());
}

#[test]
fn json_has_a_row_for_each_mode_and_overflow_policy() {
    let output = Sandbox::new().run(&["compare", "oversized-batch", "--json"]).json();
    let keys = ["scenario", "mode", "policy", "extra_model_calls", "lost_silently"];
    let rows = output["rows"].as_array().unwrap();
    let rows: Vec<Value> = rows.iter().map(|row| json!(keys.map(|key| &row[key]))).collect();
    assert_eq!(rows.len(), 7);
    assert_eq!(rows[1], json!(["oversized-batch", "queue", null, 1, 0]));
    assert_eq!(rows[2], json!(["oversized-batch", "hermes-steer", null, 0, 1]));
    assert_eq!(rows[5], json!(["oversized-batch", "drift-guard", "drop-oldest", 0, 0]));
}

#[test]
fn the_policy_comes_from_the_file_an_agents_section_and_the_flags() {
    let sandbox = Sandbox::new();
    sandbox.write("p.toml", "leftover = \"wake\"\n[agents.coder]\nleftover = \"return\"\n");
    let row =
        |more: &[&str]| last_row(&sandbox, &[&["last-call", "--config", "p.toml"], more].concat());
    assert_eq!(row(&[])["extra_model_calls"], 1);
    assert_eq!(row(&["--agent", "coder"])["returned"], 1);
    let flagged = row(&["--leftover", "hold", "--overflow", "reject"]);
    assert_eq!((&flagged["held"], &flagged["policy"]), (&json!(1), &json!("reject")));
}

#[test]
fn a_file_is_named_after_itself_and_a_trace_can_come_from_stdin() {
    let sandbox = Sandbox::new();
    sandbox.write("mine.toml", "step = [{}]\nmessage = [{step = 1, sender = 'a', text = 'hi'}]");
    assert_eq!(last_row(&sandbox, &["mine.toml"])["scenario"], "mine");
    let trace =
        "{\"at\":0,\"sender\":\"a\",\"text\":\"x\"}\n{\"at\":5,\"sender\":\"a\",\"text\":\"y\"}";
    let args = ["compare", "--trace", "-", "--step-duration", "1s", "--json"];
    let row = &sandbox.feed(&args, trace).json()["rows"][3];
    assert_eq!((&row["model_calls"], &row["delivered"]), (&json!(7), &json!(2)));
}

#[test]
fn bad_input_is_exit_2_with_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.toml", "[[step]]\n\"\\u001b[2J\" = 1\n");
    for (args, cause) in [
        (&["flod"][..], "did you mean \"flood\"?"),
        (&["missing.toml"], "cannot read missing.toml"),
        (&["bad.toml"], r"bad.toml: line 2: unknown field `\u{1b}[2J`"),
        (&["--trace", "bad.toml"], "bad.toml: line 1: "),
        (&["mail.jsonl"], "put --trace before it"),
        (&["--step-duration", "1s"], "--trace"),
        (&["--max-messages", "0"], "max_messages"),
    ] {
        assert_eq!(sandbox.run(&[&["compare"], args].concat()).says(2, cause), "");
    }
}
