//! The events of our plugins for OpenCode and pi. The real agents are in tests/coding-agents.

use drift_guard_core::{Fate, Seq};
use serde_json::json;

use crate::sandbox::Sandbox;
use crate::stand_in::{Agent, send};

const REPEAT: &str = "[this may be a repeat]";

fn with_mail(sandbox: &Sandbox, flags: &str) -> Agent {
    let mut agent = Agent::start(sandbox, &format!("drift-guard hook pi {flags}"), "a");
    agent.event("SessionStart", json!({"source": "startup"}));
    send(sandbox, "api", "hello");
    agent
}

fn fate(sandbox: &Sandbox) -> Option<Fate> {
    sandbox.mailbox("api").fate(Seq(1)).unwrap()
}

#[test]
fn only_a_reported_answer_delivers_and_a_report_takes_no_mail() {
    let sandbox = Sandbox::new();
    let mut agent = with_mail(&sandbox, "");
    assert_eq!(agent.event("Prompt", json!({})), "- from ci: hello");
    assert!(agent.event("AfterTools", json!({})).ends_with(REPEAT));
    assert_eq!(fate(&sandbox), Some(Fate::InFlight));

    send(&sandbox, "api", "later");
    assert_eq!(agent.output("Answered", json!({})), "");
    assert_eq!(fate(&sandbox), Some(Fate::Delivered));
    assert_eq!(agent.event("BeforeRequest", json!({})), "- from ci: later");
}

#[test]
fn mail_comes_again_marked_unless_the_provider_turned_the_request_down() {
    for (failure, is_marked) in [(json!({"status": 429}), false), (json!({}), true)] {
        let sandbox = Sandbox::new();
        let mut agent = with_mail(&sandbox, "");
        agent.event("Prompt", json!({}));
        assert_eq!(agent.output("Failed", failure), "");
        assert_eq!(fate(&sandbox), Some(Fate::Pending));
        let again = agent.event("BeforeRequest", json!({}));
        assert!(again.starts_with("- from ci: hello"), "{again}");
        assert_eq!(again.ends_with(REPEAT), is_marked, "{again}");
    }
}

#[test]
fn a_run_that_cannot_go_on_leaves_its_leftovers_pending() {
    let sandbox = Sandbox::new();
    let mut agent = with_mail(&sandbox, "--leftover wake");
    assert_eq!(agent.output("Stop", json!({"is_final": true})), "");
    assert_eq!(fate(&sandbox), Some(Fate::Pending));
    assert!(agent.event("Stop", json!({"is_final": false})).starts_with("- from ci: hello"));
}
