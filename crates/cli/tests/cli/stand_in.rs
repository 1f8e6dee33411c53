//! Stand-ins for the coding agents. The real ones are in tests/coding-agents.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Stdio};

use drift_guard_core::Message;
use serde_json::{Value, json};

use crate::sandbox::{Running, Sandbox};

/// Each agent, with its events for after tools, a prompt and a stop.
pub const PROTOCOLS: [(&str, [&str; 3]); 3] = [
    ("claude-code", ["PostToolBatch", "UserPromptSubmit", "Stop"]),
    ("codex", ["PostToolUse", "UserPromptSubmit", "Stop"]),
    ("gemini", ["AfterTool", "BeforeAgent", "AfterAgent"]),
];

/// A process of its own that runs the hook through `sh -c`, as an agent does.
pub struct Agent {
    pub process: Running,
    answers: BufReader<ChildStdout>,
    pub command: String,
    pub session: &'static str,
    pub cwd: &'static str,
}

impl Agent {
    pub fn start(sandbox: &Sandbox, command: &str, session: &'static str) -> Self {
        let mut process = Running::of(sandbox.program("sh").stdin(Stdio::piped()));
        let answers = BufReader::new(process.child().stdout.take().unwrap());
        Self { process, answers, command: command.into(), session, cwd: "/work/api" }
    }

    pub fn claude(sandbox: &Sandbox, session: &'static str) -> Self {
        let mut agent = Self::start(sandbox, "drift-guard hook claude-code", session);
        agent.event("SessionStart", json!({"source": "startup"}));
        agent
    }

    /// The entries of the block that the hook answers with, if any.
    pub fn event(&mut self, name: &str, event: Value) -> String {
        self.block(name, event).split_once('\n').unwrap_or_default().1.to_owned()
    }

    /// The whole of that block.
    pub fn block(&mut self, name: &str, mut event: Value) -> String {
        event["hook_event_name"] = name.into();
        (event["session_id"], event["cwd"]) = (self.session.into(), self.cwd.into());
        let stdin = self.process.child().stdin.as_mut().unwrap();
        writeln!(stdin, "echo '{event}' | sh -c '{}; exit' 2>&1; echo end", self.command).unwrap();
        let lines = (&mut self.answers).lines().map(Result::unwrap);
        let output: String = lines.take_while(|line| line != "end").collect();
        if output.is_empty() {
            return output;
        }
        let answer: Value = serde_json::from_str(&output).expect(&output);
        let block =
            answer.get("reason").unwrap_or(&answer["hookSpecificOutput"]["additionalContext"]);
        block.as_str().unwrap().to_owned()
    }

    pub fn after_tools(&mut self) -> String {
        self.event("PostToolBatch", json!({}))
    }
}

pub fn send(sandbox: &Sandbox, to: &str, text: &str) {
    sandbox.mailbox(to).send(Message::new("ci", text)).unwrap();
}
