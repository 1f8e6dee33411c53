//! A node between the tools and the model of a graph, where a retry neither loses nor repeats mail.

use drift_guard_adapters::Result;
use drift_guard_adapters::langgraph::{Node, Thread};
use drift_guard_core::{Message, Registry};
use serde_json::json;

fn main() -> Result<()> {
    let boxes = Registry::default();
    let (node, thread) = (Node::new(boxes.clone()), Thread::new("thread-1"));
    boxes.get("thread-1")?.send(Message::new("pm", "use the staging db"))?;

    let mut checkpoint = json!({"messages": [
        {"type": "human", "id": "m1", "content": "Count the orders."},
        {"type": "ai", "id": "m2", "content": "", "tool_calls": [{"id": "1", "name": "query"}]},
        {"type": "tool", "id": "m3", "tool_call_id": "1", "content": "3 rows"},
    ]});

    // The graph fails before it saves this update, and runs the node again.
    println!("first try: {}", node.before_model(&thread, &checkpoint)?.outcome);
    let update = node.before_model(&thread, &checkpoint)?;
    println!("retry: {}", update.outcome);

    // This time it is saved. The update is a copy of the tool message, with the same id.
    checkpoint["messages"][2] = update.messages[0].clone();
    println!("replay: {}", node.before_model(&thread, &checkpoint)?.outcome);

    // Only the model's answer delivers it.
    let answer = json!({"type": "ai", "id": "m4", "content": "3 orders."});
    checkpoint["messages"].as_array_mut().expect("it is a list").push(answer);
    println!("end: {}", node.end_run(&thread, &checkpoint)?.outcome);
    println!("delivered: {}", boxes.get("thread-1")?.status()?.counters.delivered);
    println!("{}", checkpoint["messages"][2]["content"].as_str().unwrap_or_default());
    Ok(())
}
