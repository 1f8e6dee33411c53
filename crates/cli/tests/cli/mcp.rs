//! `mcp`, among many mailboxes and beside hooks. The official client's tests are in
//! tests/coding-agents.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::sandbox::{Running, Sandbox};
use crate::stand_in::{Agent, send};

/// A server whose agent is the test's own process.
pub struct Server {
    process: Running,
    answers: BufReader<ChildStdout>,
}

impl Server {
    pub fn start(sandbox: &Sandbox, flags: &[&str]) -> Self {
        let mut process = Running::of(sandbox.command(&["mcp"]).args(flags).stdin(Stdio::piped()));
        let answers = BufReader::new(process.child().stdout.take().unwrap());
        let mut server = Self { process, answers };
        server.write(&initialize());
        server.read();
        server
    }

    pub fn begin(&mut self, tool: &str, arguments: Value) {
        self.write(&call(tool, arguments));
    }

    /// The text of the tool's result.
    pub fn result(&mut self) -> String {
        let answer = self.read();
        assert_ne!(answer["result"]["isError"], true, "{answer}");
        answer["result"]["content"][0]["text"].as_str().unwrap().to_owned()
    }

    /// For a tool whose result is JSON.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.begin(tool, arguments);
        serde_json::from_str(&self.result()).unwrap()
    }

    /// All parts of the tool's result.
    pub fn content(&mut self, tool: &str, arguments: Value) -> Value {
        self.begin(tool, arguments);
        self.read()["result"]["content"].take()
    }

    /// Asserts that the call fails, and a part of what it says.
    #[track_caller]
    pub fn refuses(&mut self, tool: &str, arguments: Value, part: &str) {
        self.begin(tool, arguments);
        let answer = self.read();
        let text = answer["result"]["content"][0]["text"].as_str().unwrap_or_default();
        assert!(answer["result"]["isError"] == true && text.contains(part), "{answer}");
    }

    pub fn list_agents(&mut self) -> Value {
        self.call("list_agents", json!({}))
    }

    fn write(&mut self, request: &Value) {
        writeln!(self.process.child().stdin.as_mut().unwrap(), "{request}").unwrap();
    }

    fn read(&mut self) -> Value {
        serde_json::from_str(&(&mut self.answers).lines().next().unwrap().unwrap()).unwrap()
    }
}

fn initialize() -> Value {
    let client = json!({"name": "test", "version": "1"});
    let params = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params})
}

fn call(tool: &str, arguments: Value) -> Value {
    let params = json!({"name": tool, "arguments": arguments});
    json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": params})
}

#[test]
fn a_line_that_is_not_json_gets_a_parse_error_and_the_server_goes_on() {
    let sandbox = Sandbox::new();
    let mut server = Server::start(&sandbox, &["--agent", "me"]);
    for (line, cause) in [("{\"id\": 1,".into(), "not JSON"), ("[".repeat(40 << 20), "the limit")] {
        write!(server.process.child().stdin.as_mut().unwrap(), "\r\n{line}\n").unwrap();
        let error = server.read()["error"].take();
        assert!(
            error["code"] == -32700 && error["message"].as_str().unwrap().contains(cause),
            "{error}"
        );
        assert_eq!(server.list_agents()["you"], "me");
    }
}

#[test]
fn live_agents_come_first_wherever_their_names_sort() {
    let sandbox = Sandbox::new();
    sandbox.fill(150);
    let mut agents = ["yak", "zebra"].map(|name| {
        Agent::start(&sandbox, &format!("drift-guard hook claude-code --agent {name}"), "a")
    });
    agents.iter_mut().for_each(|agent| assert_eq!(agent.after_tools(), ""));
    let [crashed, _live] = agents;
    drop(crashed);

    let listed = Server::start(&sandbox, &["--agent", "me"]).list_agents();
    let names: Vec<_> =
        listed["agents"].as_array().unwrap().iter().map(|it| &it["agent"]).collect();
    assert_eq!(names[..3], ["me", "zebra", "box-0000"]);
    assert_eq!((names.len(), &listed["total"]), (100, &json!(153)));
    assert_eq!(listed.get("more_than_total"), None);
}

#[test]
fn a_server_finds_the_name_that_only_its_agents_hooks_were_given() {
    let sandbox = Sandbox::new();
    let event = r#"{"hook_event_name": "SessionStart", "session_id": "a"}"#;
    sandbox.feed(&["hook", "claude-code", "--agent", "reviewer"], event).ok();
    assert_eq!(Server::start(&sandbox, &[]).list_agents()["you"], "reviewer");
}

#[test]
fn a_hook_finds_the_name_that_only_its_agents_server_was_given() {
    let sandbox = Sandbox::new();
    let mut server = Server::start(&sandbox, &["--agent", "reviewer"]);
    assert_eq!(server.list_agents()["you"], "reviewer");
    send(&sandbox, "reviewer", "hello");
    assert_eq!(Agent::start(&sandbox, "drift-guard hook claude-code", "b").after_tools(), "");
    let event = r#"{"hook_event_name": "PostToolBatch", "session_id": "a", "cwd": "/work/web"}"#;
    assert!(sandbox.feed(&["hook", "claude-code"], event).ok().contains("hello"));
}
