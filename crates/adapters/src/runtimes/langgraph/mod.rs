//! A node for a LangGraph-style graph, between the tools node and the model node.
//!
//! A graph may run a node again, after a failure or from a checkpoint, and throw its first update
//! away. So [`Node`] puts the batch's receipt in the `response_metadata` of the messages that it
//! returns. The mail is delivered once the model's turn follows them in the graph's state. If they
//! never reach the state, the same mail is placed again.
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
//! node.settle(&thread, &json!({"messages": update.messages}))?; // the model has answered
//! assert_eq!(boxes.get("thread-1")?.status()?.counters.delivered, 1);
//! # Ok::<(), drift_guard_adapters::Error>(())
//! ```

mod messages;
mod node;
mod stamps;

pub use messages::LangChain;
pub use node::{Node, Thread, Update};
pub use stamps::RECEIPT_KEY;
