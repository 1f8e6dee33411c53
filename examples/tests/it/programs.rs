use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use drift_guard_testkit::{Model, Turn};
use serde_json::json;

/// `cargo test` builds the examples, unless it is told to build only some targets.
fn example(name: &str) -> Command {
    let tests = std::env::current_exe().unwrap();
    let mut command = Command::new(tests.ancestors().nth(2).unwrap().join("examples").join(name));
    command.env_clear().stdin(Stdio::null());
    command
}

fn output_of(name: &str) -> String {
    let output = example(name).output().expect("run `cargo build --examples` first");
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn assert_in_order(output: &str, parts: &[&str]) {
    parts.iter().fold(output, |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in its place in:\n{output}")).1
    });
}

const BOTH_SITES: [&str; 4] =
    ["\"tool\"", "- from ci: main is red", "\"user\"", "- from dana (user): leave out test orders"];

#[test]
fn custom_loop() {
    let output = output_of("custom_loop");
    assert_in_order(&output, &["request 2: placed 2 messages\n0 messages held"]);
    assert_in_order(&output, &BOTH_SITES);
}

#[test]
fn hermes() {
    let parts =
        ["placed 2 messages\n3 rows", "- from agent-2: status", "]\nuse the staging db\n[/OUT"];
    assert_in_order(&output_of("hermes"), &parts);
}

#[test]
fn langgraph() {
    let parts = ["try: placed 1", "retry: placed 1", "replay: nothing", "delivered: 1", "from pm"];
    assert_in_order(&output_of("langgraph"), &parts);
}

#[test]
fn three_agents() {
    let parts = [
        "== planner",
        "- from coder: done, empty lists included",
        "== coder",
        "- from planner: add a median function",
        "3 passed\n[drift-guard site=tool_result_appendix]\n- from reviewer: it panics",
        "== reviewer",
        "- from coder: please review median.rs",
    ];
    assert_in_order(&output_of("three_agents"), &parts);
}

#[test]
fn rig() {
    let output = output_of("rig");
    assert_in_order(&output, &["Done. after 2 requests"]);
    assert_in_order(&output, &BOTH_SITES);
}

#[test]
fn a_line_typed_at_the_agent_during_its_slow_tool_costs_no_request() {
    // On a busy machine the typing may miss one slow call, so the model repeats it until mail comes.
    let model = Model::start_with(|_, request| {
        Some(match request["messages"].to_string().contains("use staging") {
            true => Turn::answer("Not \x1b[2Jyet."),
            false => Turn::call("run_tests", json!({})),
        })
    });
    let mut agent = example("agent")
        .env("OPENAI_BASE_URL", model.url())
        .env("OPENAI_MODEL", "scripted")
        .env("SLOW_TOOL_SECONDS", "2")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut keyboard, mut output) = (agent.stdin.take().unwrap(), String::new());
    for line in BufReader::new(agent.stdout.take().unwrap()).lines().map(Result::unwrap) {
        if line.contains("type a correction") && !output.contains("type a correction") {
            keyboard.write_all(b"\nuse staging\n").unwrap();
        }
        output += &(line + "\n");
    }
    assert!(agent.wait().unwrap().success(), "{output}");

    let requests = model.requests();
    assert_eq!(requests.len(), 1 + output.matches("  tool: ").count());
    let messages = requests.last().unwrap()["messages"].as_array().unwrap();
    let [.., result, mail] = &messages[..] else { panic!("{messages:?}") };
    assert_eq!((&result["role"], &mail["role"]), (&json!("tool"), &json!("user")));
    assert_eq!(mail["content"], "[drift-guard site=pending_user]\n- from you (user): use staging");
    let with_mail = format!("request {}, with mail:", requests.len());
    assert_in_order(&output, &["request 1, no mail", &with_mail, "use staging", "Not \u{fffd}[2J"]);
}

#[test]
fn the_agent_says_what_to_set() {
    let output = example("agent").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_in_order(&String::from_utf8(output.stderr).unwrap(), &["set OPENAI_BASE_URL"]);
}
