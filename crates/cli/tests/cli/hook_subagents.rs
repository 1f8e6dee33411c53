//! The addresses of running subagents, under stand-ins for Claude Code and Codex.

use std::fs;

use drift_guard_core::{Fate, Seq};
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, eventually};
use crate::stand_in::{Agent, PROTOCOLS, live, send};

const FORWARDED: &str = "(sent to the subagent api:a1, which has ended)";

fn of(id: &str) -> Value {
    json!({"agent_id": id})
}

/// Claude Code, with the subagent `a1` at work.
fn with_subagent(sandbox: &Sandbox) -> Agent {
    let mut agent = Agent::claude(sandbox, "a");
    agent.event("SubagentStart", of("a1"));
    agent
}

fn names(sandbox: &Sandbox) -> Vec<String> {
    let status = sandbox.run(&["status", "--json"]).json();
    let agents = status["agents"].as_array().unwrap().iter();
    agents.map(|agent| agent["agent"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn each_reads_its_own_mail_and_a_broadcast_reaches_all() {
    for (program, [after_tools, ..]) in &PROTOCOLS[..2] {
        let sandbox = Sandbox::new();
        fs::create_dir_all(sandbox.path("api/.git")).unwrap();
        let mut agent = Agent::start(&sandbox, &format!("drift-guard hook {program}"), "a");
        agent.cwd = sandbox.path("api").display().to_string().leak();
        agent.event("SessionStart", json!({}));
        agent.event("SubagentStart", of("a1"));
        // As with the settings of the first release, which have no `SubagentStart`.
        agent.event(after_tools, of("a2"));
        assert_eq!(live(&sandbox), ["api", "api:a1", "api:a2"]);

        send(&sandbox, "api", "parent");
        send(&sandbox, "api:a1", "first");
        sandbox.shell("cd api && drift-guard broadcast STOP --from ci").ok();
        assert_eq!(agent.event(after_tools, of("a2")), "- from ci: STOP");
        assert_eq!(agent.event(after_tools, of("a1")), "- from ci: first\n- from ci: STOP");
        assert_eq!(agent.event(after_tools, json!({})), "- from ci: parent\n- from ci: STOP");

        agent.event("SubagentStop", of("a1"));
        assert_eq!(live(&sandbox), ["api", "api:a2"]);
        assert_eq!(sandbox.status("api:a1").counters.delivered, 2);
    }
}

#[test]
fn unread_mail_goes_to_the_parent_whole_and_causes_no_wake() {
    let sandbox = Sandbox::new();
    let mut agent = with_subagent(&sandbox);
    agent.command += " --leftover wake";
    sandbox.write("test.log", "line\n".repeat(10_000) + "the end\n");
    sandbox.run(&["send", "api:a1", "see this", "--attach", "test.log", "--from", "ci"]).ok();
    let asker = sandbox.start(&["ask", "api:a1", "why?", "--from", "web"]);
    eventually("both wait", || sandbox.pending("api:a1").len() == 2);

    assert_eq!(agent.event("SubagentStop", of("a1")), "");
    asker.finish().says(1, "returned");
    assert_eq!(sandbox.mailbox("api:a1").fate(Seq(1)).unwrap(), Some(Fate::Returned));
    let entries = agent.after_tools();
    assert!(entries.starts_with(&format!("- from ci: {FORWARDED} see this\n")), "{entries}");
    assert!(entries.ends_with("drift-guard reply api 2 'YOUR ANSWER']"), "{entries}");
    assert_eq!(sandbox.run(&["show", "api", "1"]).ok().matches("line\n").count(), 10_000);
}

#[test]
fn mail_that_comes_late_or_fills_a_block_is_forwarded_too() {
    let sandbox = Sandbox::new();
    let mut agent = with_subagent(&sandbox);
    let accepts =
        |length: &usize| sandbox.run(&["send", "api:a1", &"x".repeat(*length)]).code == Some(0);
    let longest = (0..8192).rev().step_by(20).find(accepts).unwrap();
    agent.event("SubagentStop", of("a1"));
    assert!(agent.after_tools().contains("[attached file \"message.txt\""));
    assert!(sandbox.run(&["show", "api", "1"]).ok().contains(&"x".repeat(longest)));

    send(&sandbox, "api:a1", "late");
    assert_eq!(agent.after_tools(), format!("- from ci: {FORWARDED} late"));
}

#[test]
fn mail_that_the_parent_has_no_room_for_waits_and_then_comes_once() {
    let sandbox = Sandbox::new();
    sandbox.write("drift-guard.toml", "[agents.api]\nmax_messages = 2\noverflow = \"reject\"");
    let mut agent = with_subagent(&sandbox);
    send(&sandbox, "api", "own");
    send(&sandbox, "api:a1", "one");
    send(&sandbox, "api:a1", "two");
    agent.event_with_note("SubagentStop", of("a1"), "mail waits in \"api:a1\"");
    assert_eq!(sandbox.pending("api:a1"), ["one", "two"]);

    assert_eq!(sandbox.pending("api"), ["own".into(), format!("{FORWARDED} one")]);
    sandbox.mailbox("api").take().unwrap().unwrap().commit().unwrap();
    assert_eq!(agent.after_tools(), format!("- from ci: {FORWARDED} two"));
    assert!(sandbox.pending("api:a1").is_empty());
}

#[test]
fn a_subagent_that_never_reports_its_end_is_ended_by_its_parent() {
    let last_answer = json!({"type": "assistant", "message": {"stop_reason": "end_turn"}});
    for ending in ["transcript", "stop", "exit", "crash"] {
        let sandbox = Sandbox::new();
        let mut agent = with_subagent(&sandbox);
        send(&sandbox, "api:a1", "unread");
        agent.event("Stop", json!({"background_tasks": [{"id": "a1"}]}));
        assert_eq!(live(&sandbox), ["api", "api:a1"]);
        match ending {
            "transcript" => {
                fs::create_dir_all(sandbox.path("session/subagents")).unwrap();
                sandbox.write("session/subagents/agent-a1.jsonl", last_answer.to_string());
                agent.event("Stop", json!({"transcript_path": sandbox.path("session.jsonl")}));
            }
            "stop" => _ = agent.event("Stop", json!({"background_tasks": []})),
            "exit" => _ = agent.event("SessionEnd", json!({})),
            _ => {
                drop(agent);
                Agent::claude(&sandbox, "b");
            }
        }
        assert_eq!(sandbox.pending("api"), [format!("{FORWARDED} unread")], "{ending}");
        assert!(!live(&sandbox).contains(&"api:a1".into()), "{ending}");
    }
}

#[test]
fn a_block_that_an_interrupted_subagent_never_answered_goes_to_the_parent() {
    let sandbox = Sandbox::new();
    let mut agent = with_subagent(&sandbox);
    send(&sandbox, "api:a1", "STOP");
    assert_eq!(agent.event("PostToolBatch", of("a1")), "- from ci: STOP");
    agent.event("SessionEnd", json!({}));
    assert_eq!(sandbox.pending("api"), [format!("{FORWARDED} STOP")]);
}

#[test]
fn the_mailboxes_of_ended_subagents_do_not_pile_up() {
    let sandbox = Sandbox::new();
    let mut agent = with_subagent(&sandbox);
    agent.event("SubagentStop", of("a1"));
    agent.event("SubagentStop", of("never-began"));
    assert_eq!(names(&sandbox), ["api"]);

    for number in 10..20 {
        agent.event("SubagentStart", of(&number.to_string()));
        send(&sandbox, &format!("api:{number}"), "hello");
        agent.event("SubagentStop", of(&number.to_string()));
    }
    agent.event("Stop", json!({}));
    assert_eq!(names(&sandbox)[1..], Vec::from_iter((12..20).map(|it| format!("api:{it}"))));
    assert_eq!(sandbox.pending("api").len(), 10);
}

#[test]
fn an_ordinary_mailbox_with_a_colon_is_left_alone() {
    let sandbox = Sandbox::new();
    send(&sandbox, "api:42", "a customer's");
    let mut other = Agent::start(&sandbox, "drift-guard hook codex --agent api:a1", "b");
    other.event("SessionStart", json!({}));
    send(&sandbox, "api:a1", "another agent's");

    let mut agent = with_subagent(&sandbox);
    assert_eq!(agent.event("PostToolBatch", of("a1")), "");
    agent.event("SubagentStop", of("a1"));
    agent.event("SessionEnd", json!({}));
    assert_eq!(sandbox.pending("api:42"), ["a customer's"]);
    assert_eq!(other.event("PostToolUse", json!({})), "- from ci: another agent's");
}

#[test]
fn a_subagent_is_told_how_to_answer_in_its_own_name() {
    let sandbox = Sandbox::new();
    let mut agent = with_subagent(&sandbox);
    sandbox.run(&["ask", "api:a1", "why?", "--from", "web", "--timeout", "0"]).says(1, "no answer");
    let advice = "[its sender waits for an answer: use the reply tool with seq 1, or run: drift-guard reply api:a1 1 'YOUR ANSWER']";
    assert_eq!(agent.event("PostToolBatch", of("a1")), format!("- from web: why?\n  {advice}"));
}

#[test]
fn an_id_that_cannot_be_an_address_takes_no_mail() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::claude(&sandbox, "a");
    send(&sandbox, "api", "parent");
    agent.event_with_note("PostToolBatch", of(&"x".repeat(1000)), "name");
    assert_eq!(agent.after_tools(), "- from ci: parent");
}

#[test]
fn after_tools_in_a_run_without_subagents_no_other_mailbox_is_looked_at() {
    let sandbox = Sandbox::new();
    let mut agent = with_subagent(&sandbox);
    send(&sandbox, "api:a1", "read");
    agent.event("PostToolBatch", of("a1"));
    agent.event("SubagentStop", of("a1"));
    agent.event("Stop", json!({}));

    send(&sandbox, "api:a1", "late");
    assert_eq!(agent.after_tools(), "");
    assert!(agent.event("UserPromptSubmit", json!({})).contains(&format!("{FORWARDED} late")));
}

#[cfg(all(feature = "redis-tests", feature = "postgres-tests"))]
#[test]
fn a_subagent_reads_and_leaves_mail_on_a_server_too() {
    let redis = drift_guard_testkit::RedisServer::start(&[]);
    let postgres = drift_guard_testkit::PostgresServer::start(&[]);
    for url in [redis.url(), postgres.url()] {
        let sandbox = Sandbox::new();
        let hook = format!("drift-guard hook claude-code --store \"{url}\"");
        let mut agent = Agent::start(&sandbox, &hook, "a");
        let send = |text| sandbox.run(&["send", "api:a1", text, "--from", "ci", "--store", &url]);
        agent.event("SessionStart", json!({}));
        agent.event("SubagentStart", of("a1"));
        send("STOP").ok();
        assert_eq!(agent.event("PostToolBatch", of("a1")), "- from ci: STOP");
        agent.event("PostToolBatch", of("a1"));
        send("unread").ok();
        agent.event("Stop", json!({"background_tasks": []}));
        let entries = agent.event("UserPromptSubmit", json!({}));
        assert!(entries.starts_with(&format!("- from ci: {FORWARDED} unread")), "{entries}");
    }
}
