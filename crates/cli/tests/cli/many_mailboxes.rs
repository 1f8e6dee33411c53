//! A large store: pages, hints, and work that does not grow with it.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use drift_guard_adapters::hooks::{CLAUDE_CODE, Event};
use drift_guard_core::store::{Feed, Intent, Labelled, Operation, Place, Store, StoreResult};
use drift_guard_core::{Mailbox, Presence, Timestamp};
use drift_guard_host::naming::Caller;
use drift_guard_host::{Config, Mailboxes};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::stand_in::{Agent, send};

/// A real store, which counts each call and each name that it gives.
#[derive(Debug)]
struct Counted(Arc<dyn Store>, AtomicUsize);

impl Counted {
    fn add(&self, rows: usize) {
        self.1.fetch_add(1 + rows, Ordering::Relaxed);
    }
}

impl Store for Counted {
    fn transact(&self, name: &str, intent: Intent, work: &mut Operation<'_>) -> StoreResult<()> {
        self.add(0);
        self.0.transact(name, intent, work)
    }

    fn names(&self) -> StoreResult<Vec<String>> {
        self.0.names().inspect(|names| self.add(names.len()))
    }

    fn names_from(&self, first: &str, limit: usize) -> StoreResult<Vec<String>> {
        self.0.names_from(first, limit).inspect(|names| self.add(names.len()))
    }

    fn labelled(
        &self,
        prefix: &str,
        after: Option<&Labelled>,
        limit: usize,
    ) -> StoreResult<(Vec<Labelled>, Timestamp)> {
        self.0.labelled(prefix, after, limit).inspect(|(pairs, _)| self.add(pairs.len()))
    }

    fn feed(&self, after: Option<Place>, limit: usize, wait: Duration) -> StoreResult<Feed> {
        self.0.feed(after, limit, wait).inspect(|feed| self.add(feed.changes.len()))
    }
}

fn name_after(mailboxes: &Mailboxes, event: &str, cwd: &str) -> String {
    let event =
        json!({"hook_event_name": event, "source": "resume", "session_id": "s", "cwd": cwd});
    let event = Event::parse(&CLAUDE_CODE, event.to_string().as_bytes()).unwrap();
    Caller::of_hook(&event, None).unwrap().check_in(mailboxes).unwrap().unwrap().name
}

#[test]
fn no_hot_path_asks_more_of_a_larger_store() {
    let sandbox = Sandbox::new();
    let store = drift_guard_store::open(sandbox.store()).unwrap();
    let counted = Arc::new(Counted(store.clone(), AtomicUsize::new(0)));
    let mailboxes = Mailboxes::new(counted.clone(), Config::default());
    let costs = [0..1010, 1010..1500].map(|added| {
        for n in added {
            let mailbox = Mailbox::builder().store(store.clone()).open(&format!("box-{n:04}"));
            let mut reader = Presence::new("codex", n + 1);
            reader.session = Some(format!("session-{n}"));
            mailbox.unwrap().update_presence(|_| Some(reader.clone())).unwrap();
        }
        let mut costs = BTreeMap::new();
        let mut done = |work| costs.insert(work, counted.1.swap(0, Ordering::Relaxed));
        assert!(mailboxes.missing("box-0500x").unwrap().unwrap().contains("\"box-0500\"?"));
        done("a hint");
        assert_eq!(name_after(&mailboxes, "SessionStart", "/work/api"), "api");
        done("a resumed hook");
        assert_eq!(name_after(&mailboxes, "PostToolBatch", "/work/web"), "api");
        done("a moved hook");
        sandbox.run(&["status", "api", "--remove"]).ok();
        for name in mailboxes.names(Some("box-0500"), 20) {
            mailboxes.row(&name.unwrap()).unwrap();
        }
        done("a page");
        let agents = mailboxes.agents(20).unwrap();
        assert_eq!((agents.rows.len(), agents.total, agents.has_more), (20, 1000, true));
        done("the agents");
        costs
    });
    assert_eq!(costs[0], costs[1]);
    assert!(costs[0]["a resumed hook"] < 16 && costs[0]["a moved hook"] < 16, "{costs:?}");
}

#[test]
fn a_typo_is_pointed_out_in_a_large_store_too() {
    let sandbox = Sandbox::new();
    sandbox.fill(300);
    for name in ["coder", "Planner", "QA-LEAD", "日本語のボット", "日本語のボッド"] {
        send(&sandbox, name, "hi");
    }
    sandbox.mailbox("日本語のボット").take().unwrap();
    let mut reviewer = Agent::start(&sandbox, "drift-guard hook claude-code --agent reviewer", "a");
    reviewer.after_tools();
    for (typo, meant) in [
        ("codre", "coder"),
        ("coders", "coder"),
        ("CODRE", "coder"),
        ("planner", "Planner"),
        ("qa-lead", "QA-LEAD"),
        ("box-0290x", "box-0290"),
        ("日本語のボッド", "日本語のボット"),
        ("veviewer", "reviewer"),
    ] {
        sandbox.run(&["send", typo, "hi"]).says(0, &format!("did you mean {meant:?}?"));
        sandbox.run(&["status", typo, "--remove"]).ok();
    }
}

fn field(list: &Value, name: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|row| row[name].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_program_gets_every_mailbox_at_once_or_page_by_page() {
    let sandbox = Sandbox::new();
    let names = sandbox.fill(1002);
    let whole = sandbox.run(&["status", "--json"]).ok();
    let parsed: Value = serde_json::from_str(&whole).unwrap();
    assert_eq!(field(&parsed["agents"], "agent"), names);
    assert!(whole.starts_with("{\n  \"agents\": [\n    {\n      \"agent\": \"box-0000\",\n"));
    assert!(whole.ends_with("\n    }\n  ]\n}\n"));

    for (flags, list) in [(&[][..], "agents"), (&["--pending"], "messages")] {
        let page = |after: &str| {
            sandbox
                .run(&[&["status", "--json", "--limit=2", "--after", after], flags].concat())
                .json()
        };
        let first = page("box-0997");
        assert_eq!(field(&first[list], "agent"), names[998..1000]);
        let last = page(first["next_after"].as_str().unwrap());
        assert_eq!(field(&last[list], "agent"), names[1000..]);
        assert_eq!(last.get("next_after"), None);
    }
    assert_eq!(sandbox.run(&["status", "--after", "box-0899"]).ok().lines().count(), 1 + 102);
    sandbox.run(&["status", "--limit", "1"]).says(0, "see them with --after=box-0000");
    sandbox.run(&["status", "--after", "c"]).says(0, r#"there is no mailbox after "c""#);
    sandbox.run(&["status", "--limit", "0"]).says(2, "--limit");
    sandbox.run(&["status", "a", "--limit", "1"]).says(2, "cannot be used with");
}

#[test]
fn watch_follows_every_mailbox_of_a_store_that_it_does_not_read_whole() {
    let sandbox = Sandbox::new();
    sandbox.fill(250);
    let mut agent = Agent::start(&sandbox, "drift-guard hook claude-code --agent zebra", "a");
    agent.after_tools();
    let mut watcher = sandbox.start(&["watch", "--json", "--interval", "10ms"]);
    let mut lines = BufReader::new(watcher.child().stdout.take().unwrap()).lines();
    let mut next = || {
        let figures: Value = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
        figures["agents"].as_array().unwrap().clone()
    };
    assert_eq!(next()[250]["live"], true);
    send(&sandbox, "box-0200", "again");
    assert_eq!(next()[200]["pending"], 2);
    send(&sandbox, "a", "new");
    assert_eq!(next()[0]["agent"], "a");
    // The store hears nothing of a crash.
    drop(agent);
    assert_eq!(next()[251]["live"], false);
    sandbox.run(&["status", "a", "--remove"]).ok();
    while next().len() != 251 {}
}
