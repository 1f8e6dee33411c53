//! A node for a LangGraph-style graph, between the tools node and the model node.
//!
//! A graph may run a node again, after a failure or from a checkpoint, and throw its first update
//! away. So [`Node`] does not commit. It puts the batch's receipt in the `response_metadata` of the
//! messages that it returns, and settles the receipt when it comes back in the graph's state. If it
//! does not come back, the same mail is placed again.
//!
//! ```
//! use drift_guard_adapters::langgraph::{Node, Thread};
//! use drift_guard_core::{Message, Registry};
//! use serde_json::json;
//!
//! let boxes = Registry::default();
//! boxes.get("thread-1")?.send(Message::new("pm", "use staging"))?;
//!
//! let (node, thread) = (Node::new(boxes.clone()), Thread::new("thread-1"));
//! let state = json!({"messages": [{"type": "tool", "id": "m1", "content": "3 rows"}]});
//! let update = node.before_model(&thread, &state)?;
//! assert_eq!(update.messages[0]["id"], "m1");
//!
//! node.settle(&thread, &json!({"messages": update.messages}))?; // the checkpoint is saved
//! assert_eq!(boxes.get("thread-1")?.status()?.counters.delivered, 1);
//! # Ok::<(), drift_guard_adapters::Error>(())
//! ```

mod messages;

use drift_guard_core::{Mailbox, Receipt, Registry, Settlement, TakeOptions};
use serde_json::Value;

pub use messages::LangChain;

use crate::delivery::{self, Occasion, go_on_without_mail};
use crate::wire::Transcript;
use crate::{Boundary, Error, Outcome, Result, Skip};

/// The key in a message's `response_metadata` that holds the receipt.
pub const RECEIPT_KEY: &str = "drift_guard_receipt";

/// Which run of a graph a call is for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Thread {
    id: Option<String>,
    is_subgraph: bool,
}

impl Thread {
    /// The top graph of the thread with this `thread_id`.
    pub fn new(id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), is_subgraph: false }
    }

    /// Reads `thread_id` and `checkpoint_ns` from a node's config, or from its `configurable`.
    pub fn from_config(config: &Value) -> Result<Self> {
        let config = config.get("configurable").unwrap_or(config);
        let id = match &config["thread_id"] {
            Value::Null => None,
            Value::String(id) => Some(id.clone()),
            Value::Number(id) => Some(id.to_string()),
            _ => return Err(Error::malformed("/thread_id", "expected a string or a number")),
        };
        let is_subgraph = config["checkpoint_ns"].as_str().is_some_and(|path| path.contains('|'));
        Ok(Self { id, is_subgraph })
    }
}

/// What a node returns.
#[derive(Debug)]
#[non_exhaustive]
#[must_use = "unless the messages reach the graph's state, the mail is placed again"]
pub struct Update {
    /// For the `add_messages` reducer: a copy of the last tool message with the same id, new human
    /// messages, or both. Empty unless mail was placed.
    pub messages: Vec<Value>,
    /// What was placed, or why nothing was.
    pub outcome: Outcome,
}

/// The node. Its calls block on a shared mailbox; in async code, run them on the blocking pool.
///
/// A `state` is a list of [`LangChain`] messages or an object with `messages`. It must reach back
/// to the model's last turn and to the newest message that holds a receipt.
#[derive(Clone, Debug)]
pub struct Node(Mailboxes);

#[derive(Clone, Debug)]
enum Mailboxes {
    ByThread(Registry),
    One(Mailbox),
}

impl Node {
    /// A mailbox for each `thread_id`.
    pub fn new(registry: Registry) -> Self {
        Self(Mailboxes::ByThread(registry))
    }

    /// One mailbox, for a graph that has one run at a time.
    pub fn with_mailbox(mailbox: Mailbox) -> Self {
        Self(Mailboxes::One(mailbox))
    }

    /// Settles the last delivery, then places pending mail. Run it before each model call.
    pub fn before_model(&self, thread: &Thread, state: &Value) -> Result<Update> {
        self.run(Occasion::Step, thread, state)
    }

    /// Settles the last delivery, then applies the policy's `leftover` setting. If the update has
    /// messages, that is a wake: go to the model once more. [`Returned`](Outcome::Returned) mail
    /// has left the mailbox, so a retry of this call does not get it again.
    pub fn end_run(&self, thread: &Thread, state: &Value) -> Result<Update> {
        self.run(Occasion::End, thread, state)
    }

    /// Marks the newest mail in a saved `state` delivered. The other calls do this first; call it
    /// when a checkpoint is saved to have it done sooner, and before anything trims the messages.
    pub fn settle(&self, thread: &Thread, state: &Value) -> Result<Settlement> {
        match newest_receipt(&Transcript::new(&LangChain, state)?)? {
            Some(receipt) if !thread.is_subgraph => Ok(self.mailbox(thread)?.settle(&receipt)?),
            _ => Ok(Settlement::default()),
        }
    }

    fn mailbox(&self, thread: &Thread) -> Result<Mailbox> {
        match (&self.0, &thread.id) {
            (Mailboxes::One(mailbox), _) => Ok(mailbox.clone()),
            (Mailboxes::ByThread(registry), Some(id)) => Ok(registry.get(id)?),
            (Mailboxes::ByThread(_), None) => Err(Error::malformed(
                "/thread_id",
                "the run's config has no thread_id (give it one, or use a single mailbox)",
            )),
        }
    }

    fn run(&self, occasion: Occasion, thread: &Thread, state: &Value) -> Result<Update> {
        let unchanged = |outcome| Ok(Update { messages: Vec::new(), outcome });
        if thread.is_subgraph {
            return unchanged(Outcome::Skipped(Skip::Subagent));
        }
        let (mailbox, transcript) = (self.mailbox(thread)?, Transcript::new(&LangChain, state)?);
        if let Some(Err(error)) = newest_receipt(&transcript)?.map(|it| mailbox.settle(&it)) {
            return unchanged(go_on_without_mail(&mailbox, error)?.outcome);
        }
        let Some((index, _)) = transcript.last()? else {
            return unchanged(Outcome::Skipped(Skip::Empty));
        };
        let last = &transcript.items[index];
        let boundary = match transcript.boundary()? {
            // Without an id, a copy would be added beside the result instead of replacing it.
            Boundary::AfterTools if !last["id"].is_string() => Boundary::Prompt,
            boundary => boundary,
        };
        let holder = format!("langgraph:{}", thread.id.as_deref().unwrap_or_default());
        let staged = match occasion.options(&LangChain, boundary, TakeOptions::new().holder(holder))
        {
            Ok(options) => occasion.take(&mailbox, &options)?,
            Err(skip) => return unchanged(Outcome::Skipped(skip)),
        };
        let Some(receipt) = staged.batch.as_ref().map(|batch| batch.receipt().to_string()) else {
            return unchanged(staged.outcome);
        };

        let mut tail = Value::Array(vec![last.clone()]);
        let staged = delivery::place(&LangChain, boundary, staged, &mut tail)?;
        let mut messages = tail.as_array_mut().map(std::mem::take).unwrap_or_default();
        if messages[0] == *last {
            messages.remove(0);
        }
        for (number, message) in messages.iter_mut().enumerate() {
            stamp(message, &receipt, number);
        }
        Ok(Update { messages, outcome: staged.detach().0 })
    }
}

fn stamp(message: &mut Value, receipt: &str, number: usize) {
    if message["id"].is_null() {
        // A receipt starts with its mailbox's epoch and its batch's number, so this is unique.
        let batch: String = receipt.chars().take(40).collect();
        message["id"] = format!("{batch}-{number}").into();
    }
    if !message["response_metadata"].is_object() {
        message["response_metadata"] = serde_json::Map::new().into();
    }
    message["response_metadata"][RECEIPT_KEY] = receipt.into();
}

/// Older receipts were settled before the batch of the newest was taken.
fn newest_receipt(transcript: &Transcript<'_>) -> Result<Option<Receipt>> {
    let mut messages = transcript.items.iter().enumerate().rev();
    let found = messages.find_map(|(index, message)| {
        Some((index, message["response_metadata"][RECEIPT_KEY].as_str()?))
    });
    let Some((index, receipt)) = found else { return Ok(None) };
    let receipt = receipt.parse::<Receipt>();
    receipt
        .map(Some)
        .map_err(|error| Error::malformed(transcript.pointer(index), error.to_string()))
}
