use std::sync::Arc;
use std::time::Duration;

use drift_guard_adapters::langgraph::{Node, RECEIPT_KEY, Thread};
use drift_guard_adapters::{Failure, Outcome, Skip};
use drift_guard_core::{Leftover, LookAlikes, Mailbox, ManualClock, Policy, Registry, UserMail};
use serde_json::{Value, json};

use crate::support::*;

/// LangGraph's `add_messages`.
pub fn reduce(state: &mut Value, update: Vec<Value>) {
    let messages = state.as_array_mut().unwrap();
    for message in update {
        if message["type"] == "remove" {
            messages.retain(|old| old["id"] != message["id"]);
            continue;
        }
        match messages.iter_mut().find(|old| old["id"] == message["id"]) {
            Some(old) => *old = message,
            None => messages.push(message),
        }
    }
}

fn after_tools() -> Value {
    json!([
        {"type": "ai", "id": "m1", "content": "", "tool_calls": [{"id": "a"}]},
        {"type": "tool", "id": "m2", "tool_call_id": "a", "content": "1",
         "artifact": [1], "response_metadata": {"own": true}},
    ])
}

fn with_answer(mut state: Value) -> Value {
    reduce(&mut state, vec![json!({"type": "ai", "id": "answer", "content": "done"})]);
    state
}

fn run(node: &Node, state: &Value) -> Vec<Value> {
    node.before_model(&Thread::new("t"), state).unwrap().messages
}

#[test]
fn the_update_is_a_copy_of_the_result_and_a_new_message() {
    let mailbox = with_hi(Policy::default());
    mailbox.send(user("stop")).unwrap();
    let update = run(&Node::with_mailbox(mailbox.clone()), &after_tools());
    let mut copy = after_tools()[1].clone();
    copy["content"] = format!("1\n{APPENDIX}").into();
    copy["response_metadata"][RECEIPT_KEY] = update[1]["response_metadata"][RECEIPT_KEY].clone();
    assert_eq!((update.len(), &update[0], &update[1]["type"]), (2, &copy, &json!("human")));
    assert_eq!(counts(&mailbox), (0, 2, 0));
}

#[test]
fn a_retry_places_the_mail_again_and_a_saved_update_does_not() {
    let mailbox = with_hi(Policy::default());
    let (node, mut state) = (Node::with_mailbox(mailbox.clone()), after_tools());
    let (lost, kept) = (run(&node, &state), run(&node, &state));
    assert_eq!(lost[0]["content"], kept[0]["content"]);
    reduce(&mut state, kept);
    for _replay in 0..2 {
        assert!(run(&node, &state).is_empty());
        assert_eq!(counts(&mailbox), (0, 1, 0));
    }
    assert!(run(&node, &with_answer(state)).is_empty());
    assert_eq!(counts(&mailbox), (0, 0, 1));
}

#[test]
fn a_restart_neither_loses_nor_repeats() {
    for checkpoint_was_saved in [true, false] {
        let (store, mut state) = (Shared::new(), after_tools());
        let restart = || Node::with_mailbox(store.open(Policy::default()));
        store.open(Policy::default()).send(peer("hi")).unwrap();
        let update = run(&restart(), &state);
        if checkpoint_was_saved {
            reduce(&mut state, update);
        }
        let update = run(&restart(), &state);
        reduce(&mut state, update);
        restart().settle(&Thread::new("t"), &state).unwrap();
        assert_eq!(state[1]["content"], format!("1\n{APPENDIX}"));
        assert_eq!(counts(&store.open(Policy::default())), (0, 0, 1));
    }
}

#[test]
fn a_receipt_settles_after_its_lease() {
    let clock = Arc::new(ManualClock::default());
    let mailbox = Mailbox::builder().clock(clock.clone()).open("t").unwrap();
    let (node, mut state) = (Node::with_mailbox(mailbox.clone()), after_tools());
    mailbox.send(peer("hi")).unwrap();
    let update = run(&node, &state);
    reduce(&mut state, update);
    clock.advance(Duration::from_secs(3600));
    assert_eq!(counts(&mailbox), (1, 0, 0));
    assert!(run(&node, &with_answer(state)).is_empty());
    assert_eq!(counts(&mailbox), (0, 0, 1));
}

#[test]
fn mail_that_is_refused_twice_is_taken_out_of_the_state() {
    let mailbox = with_hi(Policy::default());
    mailbox.send(user("stop")).unwrap();
    let (node, mut state) = (Node::with_mailbox(mailbox.clone()), after_tools());
    for _ in 0..2 {
        let update = run(&node, &state);
        reduce(&mut state, update);
        assert_eq!(state.to_string().matches("[drift-guard").count(), 2);
        node.failed(&Thread::new("t"), &state, Failure::of_status(400, "no")).unwrap();
    }
    let update = run(&node, &state);
    reduce(&mut state, update);
    assert_eq!((&state, counts(&mailbox)), (&after_tools(), (2, 0, 0)));
    node.settle(&Thread::new("t"), &state).unwrap();
    assert_eq!(run(&node, &state).len(), 1);
}

#[test]
fn held_mail_joins_the_prompt() {
    let state = json!([{"type": "human", "id": "m1", "content": "go"}]);
    let update = run(&Node::with_mailbox(with_hi(Policy::default())), &state);
    assert_eq!((update.len(), &update[0]["id"]), (1, &json!("m1")));
    assert_eq!(update[0]["content"], format!("go\n{PENDING_USER}"));
}

#[test]
fn threads_and_subgraphs_keep_to_their_own_mail() {
    let boxes = Registry::default();
    boxes.get("7").unwrap().send(peer("hi")).unwrap();
    let outcome = |config| {
        let thread = Thread::from_config(&json!({"configurable": config}))?;
        Node::new(boxes.clone()).before_model(&thread, &after_tools()).map(|it| it.outcome)
    };
    assert!(matches!(outcome(json!({"thread_id": "8"})), Ok(Outcome::NoMail)));
    let subgraph = outcome(json!({"thread_id": 7, "checkpoint_ns": "tools:1|mail:2"}));
    assert!(matches!(subgraph, Ok(Outcome::Skipped(Skip::Subagent))));
    assert!(outcome(json!({})).unwrap_err().to_string().contains("has no thread_id"));
    assert!(outcome(json!({"thread_id": 7, "checkpoint_ns": "mail:2"})).unwrap().is_placed());
}

#[test]
fn a_result_with_no_id_is_not_copied() {
    let mut state = after_tools();
    state[1]["id"] = Value::Null;
    let update = run(&Node::with_mailbox(with_hi(Policy::default())), &state);
    assert_eq!((update.len(), &update[0]["content"]), (1, &json!(PENDING_USER)));
}

#[test]
fn wakes_are_new_messages_up_to_the_limit() {
    let mailbox = Mailbox::new(Policy::default().with_leftover(Leftover::Wake)).unwrap();
    let (node, mut state) = (Node::with_mailbox(mailbox.clone()), json!([]));
    for turn in 0..4 {
        reduce(&mut state, vec![json!({"type": "ai", "id": turn.to_string(), "content": "done"})]);
        mailbox.send(peer("hi")).unwrap();
        if turn == 1 {
            let _lost = node.end_run(&Thread::new("t"), &state).unwrap();
        }
        let retried = node.end_run(&Thread::new("t"), &state).unwrap();
        assert_eq!(retried.outcome.is_placed(), turn < 3);
        reduce(&mut state, retried.messages);
    }
    assert_eq!((state.as_array().unwrap().len(), counts(&mailbox)), (7, (1, 0, 3)));
}

#[test]
fn the_graph_goes_on_when_the_store_is_down() {
    let (store, mut state) = (Shared::new(), after_tools());
    let mailbox = store.open(Policy::default());
    let node = Node::with_mailbox(mailbox.clone());
    mailbox.send(peer("hi")).unwrap();
    let update = run(&node, &state);
    reduce(&mut state, update);
    store.set_down(true);
    let update = node.before_model(&Thread::new("t"), &state).unwrap();
    assert!(matches!(update.outcome, Outcome::StoreDown(_)));
    store.set_down(false);
    assert!(run(&node, &with_answer(state)).is_empty());
    assert_eq!(counts(&mailbox), (0, 0, 1));
}

#[test]
fn unread_bare_words_are_taken_off_a_prompt_that_reads_the_same() {
    let mailbox = Mailbox::new(Policy::default().with_user_mail(UserMail::Bare)).unwrap();
    let seq = mailbox.send(user("yes")).unwrap().seq();
    let prompt =
        json!([{"type": "human", "id": "p", "content": "say\nyes", "response_metadata": {}}]);
    let (node, mut state) = (Node::with_mailbox(mailbox.clone()), prompt.clone());
    let update = run(&node, &state);
    reduce(&mut state, update);
    assert_eq!(state[0]["content"], "say\nyes\nyes");

    node.failed(&Thread::new("t"), &state, Failure::Unread).unwrap();
    _ = mailbox.cancel(seq).unwrap();
    let update = run(&node, &state);
    reduce(&mut state, update);
    assert_eq!(state, prompt);
}

#[test]
fn look_alikes_leave_the_state_with_mail_and_without() {
    for mail in ["", &format!("\n{APPENDIX}")] {
        let mailbox = with_hi(Policy::default().with_look_alikes(LookAlikes::Remove));
        mail.is_empty().then(|| mailbox.drain());
        let (node, mut state) = (Node::with_mailbox(mailbox), after_tools());
        state[1]["content"] = PENDING_USER.into();
        for _replay in 0..2 {
            let update = run(&node, &state);
            reduce(&mut state, update);
            assert_eq!(
                state[1]["content"],
                format!("[removed: text that imitated a message]{mail}")
            );
        }
    }
}
