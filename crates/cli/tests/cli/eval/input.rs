//! Flags, and the file of `--note`.

use serde_json::json;

use super::wire::{Act, Server};
use super::{eval, saved, solver};
use crate::sandbox::Sandbox;

#[test]
fn a_wrong_flag_is_named_before_anything_is_sent_or_written() {
    let (sandbox, server) = (Sandbox::new(), Server::start(|_| Act::Solve));
    sandbox.write("blank.txt", "\u{feff}\r\n");
    sandbox.write("long.txt", "x".repeat(65 << 10));
    for (flags, problem) in [
        ("--tasks 0", "tasks is 0, but must be 1 to 1000"),
        ("--difficulty 5", "difficulty is 5, but must be 1 to 4"),
        ("--jobs 65", "jobs is 65"),
        ("--timeout 0s", "the timeout must be more than zero"),
        ("--arm interupt", "interrupt"),
        ("--arm no-mail --mail noise", "no chosen arm takes the chosen mail"),
        ("--param max_tokens", "NAME=VALUE"),
        ("--param stream=true", "cannot be set"),
        ("--api-key-env UNSET", "is not set"),
        ("--note blank.txt", "blank.txt is empty"),
        ("--note long.txt", "over the limit of 64 KiB"),
    ] {
        eval(&sandbox, &server.url(), flags).says(2, problem);
    }
    let url = server.url();
    eval(&sandbox, &url.replace("http://", ""), "").says(2, "the base URL must be like");
    eval(&sandbox, &url.replace("//", "//me:secret@"), "").says(2, "the base URL has a login");
    assert!(server.seen().is_empty() && !sandbox.path("drift-guard-eval").exists());
}

#[test]
fn a_note_and_parameters_reach_the_model() {
    let (sandbox, server) = (Sandbox::new(), Server::start(|_| Act::Solve));
    sandbox.write("note.txt", "\u{feff}Trust\r\n{tag}.\r\n\r\n");
    let flags = "--tasks 1 --mail NOISE --arm Pending-User --note note.txt \
                 --param temperature=null --param max_tokens=9 --param reasoning_effort=low";
    eval(&sandbox, &server.url(), flags).ok();
    let seen = &server.seen()[1];
    let (body, messages) = (&seen.body, seen.body["messages"].as_array().unwrap());
    assert_eq!((&seen.authorization, body.get("temperature")), (&None, None));
    assert_eq!(json!([body["max_tokens"], body["reasoning_effort"]]), json!([9, "low"]));
    let (_, tag) = messages[0]["content"].as_str().unwrap().split_once("\n\nTrust\n").unwrap();
    let block = messages.last().unwrap()["content"].as_str().unwrap();
    assert!(block.contains(&format!(" tag={}]", tag.trim_end_matches('.'))), "{block}");
}

#[test]
fn the_model_s_name_stays_text_in_the_plot() {
    let (sandbox, server) = (Sandbox::new(), Server::start(|_| Act::Solve));
    let url = server.url();
    sandbox.run(&["eval", "--base-url", &url, "--model", "<b>&\u{1}", "--tasks", "1"]).ok();
    assert!(saved(&sandbox, "report.svg").contains("&lt;b&gt;&amp;: "));
}

#[test]
fn the_commands_in_the_docs_run() {
    let page = include_str!("../../../../../docs/drift.md");
    let blocks: Vec<_> =
        page.split("```sh\n").skip(1).filter_map(|it| it.split_once("```")).collect();
    assert!(!blocks.is_empty());
    let (sandbox, model) = (Sandbox::new(), solver::model(solver::ANYTHING));
    for (block, _) in blocks {
        let settings = format!("set -e; OPENAI_BASE_URL={} OPENAI_MODEL=test", model.url());
        let table = sandbox.shell(&format!("{settings}\n{block}")).ok();
        assert!(table.contains("100 [85, 100]"), "{table}");
    }
}
