use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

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
