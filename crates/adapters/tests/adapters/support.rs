use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use drift_guard_adapters::wire::Format;
use drift_guard_core::store::{Intent, Operation, Store, StoreResult};
use drift_guard_core::{Attachment, Kind, Mailbox, Message, Policy, StoreError};
use drift_guard_testkit::PNG;
use serde_json::{Value, json};

pub const APPENDIX: &str = "[drift-guard site=tool_result_appendix]\n- from pm: hi";
pub const PENDING_USER: &str = "[drift-guard site=pending_user]\n- from pm: hi";

pub fn peer(text: &str) -> Message {
    Message::new("pm", text)
}

pub fn user(text: &str) -> Message {
    Message::new("ada", text).with_kind(Kind::User)
}

pub fn with_image(message: Message) -> Message {
    message.with_attachment(Attachment::new("shot.png", PNG).unwrap())
}

/// A mailbox that holds "hi" from `pm`.
pub fn with_hi(policy: Policy) -> Mailbox {
    let mailbox = Mailbox::new(policy).unwrap();
    mailbox.send(peer("hi")).unwrap();
    mailbox
}

/// Pending, in flight and delivered.
pub fn counts(mailbox: &Mailbox) -> (usize, usize, u64) {
    let status = mailbox.status().unwrap();
    (status.pending, status.in_flight, status.counters.delivered)
}

pub fn say(role: &str, content: &str) -> Value {
    json!({"role": role, "content": content})
}

/// One call and its result, in OpenAI Chat.
pub fn step(id: Option<&str>, arguments: &str, result: &str) -> Vec<Value> {
    let call = json!({"id": id, "function": {"name": "f", "arguments": arguments}});
    vec![
        json!({"role": "assistant", "tool_calls": [call]}),
        json!({"role": "tool", "tool_call_id": id, "content": result}),
    ]
}

/// A real SQLite store with a switch.
#[derive(Debug)]
pub struct Shared {
    store: Arc<dyn Store>,
    down: AtomicBool,
    _directory: tempfile::TempDir,
}

impl Shared {
    pub fn new() -> Arc<Self> {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("mail.db");
        let store = drift_guard_store::open(path.to_str().unwrap()).unwrap();
        Arc::new(Self { store, down: false.into(), _directory: directory })
    }

    /// A new handle, as a restarted process would have.
    pub fn open(self: &Arc<Self>, policy: Policy) -> Mailbox {
        Mailbox::builder().store(self.clone()).policy(policy).open("agent").unwrap()
    }

    pub fn set_down(&self, down: bool) {
        self.down.store(down, SeqCst);
    }
}

impl Store for Shared {
    fn transact(&self, name: &str, intent: Intent, run: &mut Operation<'_>) -> StoreResult<()> {
        if self.down.load(SeqCst) {
            return Err(StoreError::new("no connection"));
        }
        self.store.transact(name, intent, run)
    }

    fn names(&self) -> StoreResult<Vec<String>> {
        self.store.names()
    }
}

/// In each format: a request with only the `prompt`, that request after a tool has given `result`,
/// and that one after a second step.
pub fn conversations(prompt: &str, result: &str) -> Vec<(Format, [Value; 3])> {
    let turns = |format, id: &str, result: &str| match format {
        Format::OpenAiChat => json!(step(Some(id), "{}", result)),
        Format::OpenAiResponses => json!([
            {"type": "function_call", "call_id": id, "name": "f", "arguments": "{}"},
            {"type": "function_call_output", "call_id": id, "output": result},
        ]),
        Format::Anthropic => json!([
            {"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": "f", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": result}]},
        ]),
        Format::Gemini => json!([
            {"role": "model", "parts": [{"functionCall": {"name": "f", "args": {}}}]},
            {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {"rows": [result]}}}]},
        ]),
        Format::AiSdk => json!([
            {"role": "assistant", "content": [{"type": "tool-call", "toolCallId": id, "toolName": "f", "input": {}}]},
            {"role": "tool", "content": [{"type": "tool-result", "toolCallId": id, "output": {"type": "text", "value": result}}]},
        ]),
        Format::BedrockConverse => json!([
            {"role": "assistant", "content": [{"toolUse": {"toolUseId": id, "name": "f", "input": {}}}]},
            {"role": "user", "content": [{"toolResult": {"toolUseId": id, "content": [{"text": result}]}}]},
        ]),
        _ => json!([
            {"type": "function_call", "id": id, "name": "f", "arguments": {}},
            {"type": "function_result", "call_id": id, "name": "f", "result": result},
        ]),
    };
    let of = |&format: &Format| {
        let mut all = vec![match format {
            Format::Gemini => json!({"role": "user", "parts": [{"text": prompt}]}),
            Format::BedrockConverse => json!({"role": "user", "content": [{"text": prompt}]}),
            Format::GeminiInteractions => {
                json!({"type": "user_input", "content": [{"type": "text", "text": prompt}]})
            }
            _ => say("user", prompt),
        }];
        let steps = [json!([]), turns(format, "1", result), turns(format, "2", "LATER")];
        let requests = steps.map(|step| {
            all.extend_from_slice(step.as_array().unwrap());
            json!(all)
        });
        (format, requests)
    };
    Format::ALL.iter().map(of).collect()
}
