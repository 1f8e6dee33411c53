use std::fs;
use std::path::Path;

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
fn a_simulated_mailbox_gives_no_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("chats.jsonl", chats());
    for input in ["correction", "--trace=chats.jsonl"] {
        assert_eq!(sandbox.run(&["compare", input, "--look-alikes", "remove"]).stderr, "");
    }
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
    sandbox.write("chat.jsonl", r#"{"at": 0, "agent": "coder", "from": "a", "text": "hi"}"#);
    fs::File::create(sandbox.path("huge.jsonl")).unwrap().set_len(513 << 20).unwrap();
    for (args, cause) in [
        (&["flod"][..], "did you mean \"flood\"?"),
        (&["missing.toml"], "cannot read missing.toml"),
        (&["bad.toml"], r"bad.toml: line 2: unknown field `\u{1b}[2J`"),
        (&["--trace", "bad.toml"], "bad.toml: line 1: "),
        (&["mail.jsonl"], "put --trace before it"),
        (&["--step-duration", "1s"], "--trace"),
        (&["flood", "--recommend"], "cannot be used with"),
        (&["--plot", "all.svg"], "name a scenario"),
        (&["flood", "--plot", "flood.png"], "end its name with .svg"),
        (&["--trace", "huge.jsonl"], "huge.jsonl is over the limit of 512 MiB"),
        (&["--trace", "chat.jsonl", "--agent", "codr"], "did you mean \"coder\"?"),
        (&["--trace", "chat.jsonl", "--step-duration", "0"], "from 1ms to 24h"),
        (&["--trace", "chat.jsonl", "--run-steps", "99999999999"], "at most 10,000"),
        (&["--max-messages", "0"], "max_messages"),
    ] {
        assert_eq!(sandbox.run(&[&["compare"], args].concat()).says(2, cause), "");
    }
}

#[test]
fn the_later_steer_is_labelled_and_stands_apart_from_the_rows() {
    let sandbox = Sandbox::new();
    let text = sandbox.run(&["compare", "oversized-batch"]).ok();
    assert!(text.contains("modelled from its source and not run:\nlater-steer "), "{text}");
    let later = &sandbox.run(&["compare", "oversized-batch", "--json"]).json()["later_steer"][0];
    assert_eq!((&later["mode"], &later["delivered"]), (&json!("later-steer"), &json!(1)));
}

#[test]
fn the_real_log_is_a_trace() {
    let sandbox = Sandbox::new();
    sandbox.write("build.log", "it failed");
    let script = "drift-guard send api 'text that is not kept' --from ci --log-bytes 0 &&
        echo '[{\"role\": \"user\", \"content\": \"go\"}]' | drift-guard inject api - &&
        drift-guard send web 'use staging' --kind user --id u1 --ttl 1d --urgent &&
        drift-guard send web --attach build.log --from ci &&
        drift-guard send web 'never mind' && drift-guard cancel web 3 &&
        { drift-guard ask web 'done?' --from api --timeout 0; drift-guard reply web 4 yes --from web; } &&
        drift-guard log --json > log.jsonl";
    sandbox.shell(script).ok();
    let ran = sandbox.run(&["compare", "--trace", "log.jsonl", "--json"]);
    for note in ["no text for 2 messages", "attachments of 1 message", "cancelled"] {
        assert!(ran.stderr.contains(note), "{ran:?}");
    }
    assert!(!ran.stderr.contains("unknown"), "{ran:?}");
    let row = &ran.json()["rows"][3];
    assert_eq!(
        (&row["sent"], &row["refused"], &row["lost_silently"]),
        (&json!(5), &json!(0), &json!(0))
    );
    assert_eq!(last_row(&sandbox, &["--trace", "log.jsonl", "--agent", "web"])["sent"], 3);
}

/// Fifty chats over five days: a word during the last call, a long paste, and a flood.
fn chats() -> String {
    let mut lines = String::new();
    for chat in 0..50_u64 {
        let mut send = |seconds: u64, from: &str, text: &str| {
            let at = 1_769_851_800_000 + (chat * 8000 + seconds) * 1000;
            let kind = if from == "dana" { "user" } else { "peer" };
            let agent = format!("chat.{chat}");
            lines += &format!(
                "{}\n",
                json!({"at": at, "agent": agent, "from": from, "kind": kind, "text": text})
            );
        };
        send(0, "dana", "count the rows");
        send(5 + chat, "dana", "only this year's");
        send(3600, "dana", &"thanks ".repeat(if chat == 7 { 2000 } else { 1 }));
        if chat == 9 {
            (0..400).for_each(|_| send(11, "ci", "compiling"));
            send(12, "reviewer", "do not merge");
        }
    }
    lines
}

#[test]
fn a_recommendation_is_a_policy_file_that_reproduces_its_figures() {
    let sandbox = Sandbox::new();
    sandbox.write("chats.jsonl", chats());
    for (flags, own) in
        [(&["--dedup", "off", "--max-messages", "300"][..], &[][..]), (&[], &["--agent", "chat.7"])]
    {
        let args = [&["compare", "--trace", "chats.jsonl"], own].concat();
        let recommend = [&args, flags, &["--recommend"]].concat();
        let text = sandbox.run(&recommend).ok();
        let advice = sandbox.run(&[&recommend[..], &["--json"]].concat()).json();
        assert_eq!(advice["toml"], text);
        assert_eq!(advice["chosen"]["policy"]["boundary_bytes"], 16 << 10, "{text}");
        assert!(text.lines().all(|line| line.len() <= 100), "{text}");

        sandbox.write("chosen.toml", text);
        let again = [&args[..], &["--config", "chosen.toml", "--json"]].concat();
        assert_eq!(sandbox.run(&again).json()["rows"][3], advice["row"]);
        let again = sandbox.run(&[&again[..], &["--recommend"]].concat()).json();
        assert_eq!(again["current"]["policy"], advice["chosen"]["policy"]);
        assert_eq!(again["current"]["counts"], advice["chosen"]["counts"]);
    }
}

#[test]
fn a_trace_with_no_agent_is_split_into_runs_if_asked_or_if_it_covers_days() {
    let sandbox = Sandbox::new();
    let calls = |later: u32, more: &[&str]| {
        let line = |at| format!("{}\n", json!({"at": at, "sender": "a", "text": "x"}));
        sandbox.write("t.jsonl", line(0) + &line(later));
        last_row(&sandbox, &[&["--trace", "t.jsonl"], more].concat())["model_calls"].clone()
    };
    assert_eq!(
        [calls(500, &[]), calls(500, &["--run-steps", "1"]), calls(500_000, &[])],
        [52, 4, 12]
    );
}

#[test]
fn the_readmes_plot_is_that_of_the_scenario_in_the_docs() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    let page = fs::read_to_string(docs.join("compare.md")).unwrap();
    let scenario = page.split_once("$ cat review.toml\n").unwrap().1.split_once("\n$ ").unwrap().0;
    let sandbox = Sandbox::new();
    sandbox.write("review.toml", scenario);
    sandbox.run(&["compare", "review.toml", "--plot", "review.svg"]).ok();
    let read = |path| fs::read_to_string(path).unwrap();
    assert!(
        read(sandbox.path("review.svg")) == read(docs.join("plots/compare.svg")),
        "docs/plots/compare.svg is out of date (plot review.toml of docs/compare.md again)"
    );
}
