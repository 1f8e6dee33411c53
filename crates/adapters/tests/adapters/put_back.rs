use std::sync::Arc;
use std::time::Duration;

use drift_guard_adapters::hermes::steer;
use drift_guard_adapters::{Outcome, PutBack};
use drift_guard_core::store::Placement;
use drift_guard_core::{Block, Mailbox, ManualClock, Policy, Site, TakeOptions};
use serde_json::{Value, json};

use crate::hermes::{CLOSE, OPEN};
use crate::support::*;

fn prompt(text: &str) -> Vec<Value> {
    vec![say("user", text)]
}

fn sent(put_back: &PutBack, parts: &[&Vec<Value>]) -> Value {
    let mut request = json!(parts.iter().copied().flatten().collect::<Vec<_>>());
    put_back.deliver(&mut request).unwrap();
    request
}

/// The indices of the messages that hold "hi", once for each copy.
fn places(put_back: &PutBack, parts: &[&Vec<Value>]) -> Vec<usize> {
    let request = sent(put_back, parts);
    let copies = |message: &Value| message.to_string().matches("from pm: hi").count();
    let messages = request.as_array().unwrap().iter().enumerate();
    messages.flat_map(|(index, message)| vec![index; copies(message)]).collect()
}

/// A conversation whose request `parts` got "hi".
fn begun(parts: &[&Vec<Value>]) -> PutBack {
    let put_back = PutBack::new(with_hi(Policy::default()), "c");
    assert_eq!(places(&put_back, parts).len(), 1);
    put_back
}

#[test]
fn a_retry_is_the_same_request_and_later_mail_comes_after() {
    for site in Site::ALL {
        let mailbox = with_hi(Policy::default().with_site(*site));
        let put_back = PutBack::new(mailbox.clone(), "c");
        let (go, one, two) = (prompt("go"), step(Some("a"), "", "1"), step(Some("b"), "", "2"));
        let first = sent(&put_back, &[&go, &one]);
        assert_eq!(sent(&put_back, &[&go, &one]), first);

        mailbox.send(peer("hi")).unwrap();
        mailbox.send(peer("last")).unwrap();
        let retry = sent(&put_back, &[&go, &one]);
        let text = retry.to_string();
        assert!(
            text.matches("pm: hi").count() == 2 && text.rfind("pm: hi") < text.find("pm: last")
        );
        let later = sent(&put_back, &[&go, &one, &two]);
        assert!(later.as_array().unwrap().starts_with(retry.as_array().unwrap()), "{later}");
    }
}

#[test]
fn identical_steps_are_told_apart_with_repeated_or_missing_ids() {
    for id in [Some("call_0"), None] {
        let (go, poll) = (prompt("go"), step(id, "{}", "running"));
        let put_back = begun(&[&go, &poll, &poll]);
        assert_eq!(places(&put_back, &[&go, &poll, &poll, &poll]), [4]);
    }
}

#[test]
fn a_reloaded_session_with_a_new_system_prompt_keeps_its_mail() {
    let go = prompt("go");
    let put_back = begun(&[&go, &step(None, r#"{"a":1,"b":2}"#, "1")]);
    let mut reloaded = step(None, r#"{"b": 2.0, "a": 1}"#, "1");
    reloaded[0]["content"] = "".into();
    reloaded[0]["reasoning"] = "hm".into();
    reloaded[1]["name"] = "f".into();
    reloaded[1]["content"] = json!([{"type": "text", "text": "1"}]);
    let system = vec![say("system", "It is Tuesday.")];
    assert_eq!(places(&put_back, &[&system, &go, &reloaded, &prompt("more")]), [3]);
}

#[test]
fn a_moving_cache_mark_does_not_change_the_text() {
    let (go, plain) = (prompt("go"), step(Some("a"), "", "1"));
    let mut marked = plain.clone();
    marked[1]["content"] = json!([{"type": "text", "text": "1", "cache_control": {}}]);
    let put_back = begun(&[&go, &marked]);
    let text = sent(&put_back, &[&go, &plain])[2]["content"].clone();
    assert_eq!(sent(&put_back, &[&go, &marked])[2]["content"][0]["text"], text);
}

#[test]
fn compaction_keeps_a_block_whose_step_is_kept() {
    let (go, summary, next) = (prompt("go"), prompt("summary"), step(Some("c"), "", "3"));
    for id in [Some("b"), None] {
        let kept = step(id, "", "2");
        let put_back = begun(&[&go, &step(Some("a"), "", "1"), &kept]);
        // The request was too long, and goes out again at once.
        assert_eq!(places(&put_back, &[&summary, &kept]), [2]);
        assert_eq!(places(&put_back, &[&summary, &kept, &next, &kept]), [2]);
    }
    let put_back = begun(&[&go, &step(Some("a"), "long", "long")]);
    assert_eq!(places(&put_back, &[&summary, &step(Some("a"), "cut", "cut"), &next]), [2]);
}

#[test]
fn a_block_whose_step_is_gone_is_never_misplaced() {
    let (go, summary) = (prompt("go"), prompt("summary"));
    for id in [Some("call_0"), None] {
        let (poll, other) = (step(id, "", "running"), step(id, "other", "other"));

        // Its twin was seen, then outlived it.
        let put_back = begun(&[&go, &poll]);
        assert_eq!(places(&put_back, &[&go, &poll, &poll]), [2]);
        assert_eq!(places(&put_back, &[&summary, &poll, &other]), [0; 0]);

        // It was seen gone, then a twin came.
        let put_back = begun(&[&go, &poll]);
        assert_eq!(places(&put_back, &[&summary]), [0; 0]);
        assert_eq!(places(&put_back, &[&summary, &poll, &other]), [0; 0]);

        // A new step took over its id and its position.
        let put_back = begun(&[&go, &poll]);
        assert_eq!(places(&put_back, &[&go, &other]), [0; 0]);
        assert_eq!(places(&put_back, &[&go, &other, &prompt("more")]), [0; 0]);
    }
}

#[test]
fn a_request_that_holds_a_block_does_not_get_it_twice() {
    let structured = json!({"functionResponse": {"name": "f", "response": {"rows": 3}}});
    let result = json!({"type": "tool_result", "tool_use_id": "a"});
    let requests = [
        json!({"input": "go"}),
        json!([prompt("go"), step(Some("a"), "", "1")].concat()),
        json!({"input": [{"type": "function_call_output", "call_id": "a", "output": []}]}),
        json!([{"role": "user", "content": [result]}]),
        json!([{"role": "user", "parts": [structured]}]),
    ];
    for (request, site) in
        requests.iter().flat_map(|it| Site::ALL.iter().map(move |site| (it, site)))
    {
        let mailbox = with_hi(Policy::default().with_site(*site));
        mailbox.send(user("stop")).unwrap();
        let put_back = PutBack::new(mailbox.clone(), "c");
        let mut kept = request.clone();
        put_back.deliver(&mut kept).unwrap();
        mailbox.send(peer("hi")).unwrap();
        put_back.deliver(&mut kept).unwrap();
        assert_eq!(kept.to_string().matches("pm: hi").count(), 2, "{kept}");

        let (mut again, mut fresh) = (kept.clone(), request.clone());
        put_back.deliver(&mut again).unwrap();
        put_back.deliver(&mut fresh).unwrap();
        assert_eq!((&again, &fresh), (&kept, &kept), "at {site}");
    }
}

#[test]
fn a_server_that_keeps_the_history_gets_a_block_once() {
    let put_back = PutBack::new(with_hi(Policy::default()), "c");
    let holds_mail = |previous| {
        let mut request = json!({"previous_response_id": previous, "input": "continue"});
        put_back.deliver(&mut request).unwrap();
        request["input"] != "continue"
    };
    assert_eq!(["r1", "r1", "r2"].map(holds_mail), [true, true, false]);
}

#[test]
fn results_without_their_calls_are_told_apart_by_their_ids() {
    let output = |id| vec![json!({"type": "function_call_output", "call_id": id, "output": "1"})];
    let put_back = begun(&[&output("a")]);
    assert_eq!(["a", "b", "c"].map(|id| places(&put_back, &[&output(id)]).len()), [1, 0, 0]);
}

#[test]
fn results_whose_ids_and_texts_count_up_together_are_told_apart() {
    let output = |n: u8| {
        let (id, text) = (format!("call_{n}"), format!("value of {n}"));
        vec![json!({"type": "function_call_output", "call_id": id, "output": text})]
    };
    for (first, later) in (0..10).flat_map(|a| (0..10).map(move |b| (a, b))) {
        let copies = places(&begun(&[&output(first)]), &[&output(later)]).len();
        assert_eq!(copies, usize::from(first == later), "{first}, then {later}");
    }
}

#[test]
fn a_dropped_delivery_is_not_recorded_and_conversations_do_not_mix() {
    let (mailbox, go) = (with_hi(Policy::default()), prompt("go"));
    let (one, two) = (PutBack::new(mailbox.clone(), "one"), PutBack::new(mailbox, "two"));
    drop(one.stage(&mut json!(go), TakeOptions::new()).unwrap());
    assert_eq!((places(&two, &[&go]), places(&one, &[&go])), (vec![0], vec![]));
    two.forget().unwrap();
    assert_eq!(places(&two, &[&go]), [0; 0]);
}

#[test]
fn a_detached_batch_is_recorded_when_its_receipt_is_settled() {
    let (mailbox, go) = (with_hi(Policy::default()), prompt("go"));
    let put_back = PutBack::new(mailbox.clone(), "c");
    let (_, receipt) = put_back.stage(&mut json!(go), TakeOptions::new()).unwrap().detach();
    mailbox.settle(&receipt.unwrap()).unwrap();
    assert_eq!(places(&put_back, &[&go]), [0]);
}

#[test]
fn text_that_a_client_adds_to_its_last_result_does_not_hide_the_block() {
    for id in [Some("a"), None] {
        let (go, next) = (prompt("go"), step(Some("b"), "", "2"));
        let put_back = begun(&[&go, &step(id, "", "1 (9 steps left)")]);
        assert_eq!(places(&put_back, &[&go, &step(id, "", "1 (8 steps left)")]), [2]);
        assert_eq!(places(&put_back, &[&go, &step(id, "", "1"), &next]), [2]);
    }
}

#[test]
fn a_prompt_keeps_its_block_when_the_client_moves_its_instructions_to_the_next() {
    let (go, last) = (prompt("go on"), prompt("go on\n\nReturn whole files."));
    let (files, edited, ok) = (prompt("a.py: 1"), prompt("a.py: 2"), vec![say("assistant", "ok")]);
    let put_back = begun(&[&files, &ok, &last]);
    assert_eq!(places(&put_back, &[&files, &ok, &go, &ok, &last]), [2]);
    assert_eq!(places(&put_back, &[&go, &ok, &go, &ok, &edited, &ok, &last]), [0]);
    // A summary has taken one of three that are alike, and nothing shows which.
    let rest = [&prompt("summary"), &ok, &go, &ok, &go, &ok];
    assert!(places(&put_back, &[&rest[..], &[&last]].concat()).is_empty());
    assert!(places(&put_back, &[&rest[..], &[&go, &ok, &last]].concat()).is_empty());

    let put_back = begun(&[&go, &ok, &last]);
    assert_eq!(places(&put_back, &[&go, &ok, &go, &ok, &prompt("other")]), [2]);
}

#[test]
fn a_prompt_that_the_user_has_replaced_loses_its_block() {
    let (other, ok) = (prompt("fix this:\nb.py"), vec![say("assistant", "ok")]);
    let put_back = begun(&[&prompt("fix this:\na.py")]);
    assert!(places(&put_back, &[&other]).is_empty());
    assert!(places(&put_back, &[&other, &ok, &prompt("more")]).is_empty());
}

#[test]
fn new_call_ids_keep_a_block_in_its_conversation_and_give_it_to_no_other() {
    let (go, more) = (prompt("go"), prompt("summarise"));
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|id| step(Some(id), "{}", "running"));
    assert_eq!(places(&begun(&[&go, &a, &b]), &[&go, &c, &d, &more]), [4]);

    let put_back = begun(&[&go, &a]);
    assert!(places(&put_back, &[&go, &c]).is_empty());
    assert!(places(&put_back, &[&go, &c, &d]).is_empty());
}

#[test]
fn idle_conversations_are_forgotten_first_and_a_live_one_never() {
    for builder in [Mailbox::builder(), Mailbox::builder().store(Shared::new())] {
        let clock = Arc::new(ManualClock::default());
        let mailbox = builder.clock(clock.clone()).open("a").unwrap();
        let begin = |name: &str, text: &str| {
            mailbox.send(peer("hi")).unwrap();
            let (conversation, block) = (name.to_owned(), Block::new(Site::PendingUser, text));
            let placement = Placement { conversation, anchor: "here".into(), block };
            mailbox.take().unwrap().unwrap().commit_recording(vec![placement]).unwrap();
        };
        let is_known = |name: &str| !mailbox.placements(name).unwrap().is_empty();
        begin("live", "hi");
        clock.advance(Duration::from_secs(1));
        begin("idle", "hi");
        clock.advance(Duration::from_secs(2 * 3600));
        assert!(is_known("live"));
        (0..18).for_each(|n| begin(&n.to_string(), &"x".repeat(1_000_000)));
        assert_eq!(["live", "idle", "0"].map(is_known), [true, false, true]);
    }
}

#[test]
fn restore_takes_no_mail() {
    let (mailbox, go) = (with_hi(Policy::default()), prompt("go"));
    let put_back = PutBack::new(mailbox.clone(), "c");
    let (first, mut side) = (sent(&put_back, &[&go]), json!(go));
    mailbox.send(peer("new")).unwrap();
    put_back.restore(&mut side).unwrap();
    assert_eq!((side, counts(&mailbox)), (first, (1, 0, 1)));
}

#[tokio::test]
async fn the_record_survives_a_restart_and_an_outage() {
    let (store, go) = (Shared::new(), prompt("go"));
    let restart = || PutBack::new(store.open(Policy::default()), "c");
    store.open(Policy::default()).send(peer("hi")).unwrap();
    let (put_back, mut first) = (restart(), json!(go));
    put_back.stage_async(&mut first, TakeOptions::new()).await.unwrap().finish_async().await;
    assert_eq!(places(&restart(), &[&go]), [0]);

    store.set_down(true);
    let mut second = json!(go);
    assert!(matches!(put_back.deliver(&mut second).unwrap(), Outcome::StoreDown(_)));
    assert_eq!(second, first);
}

#[test]
fn hermes_wording_works_in_another_format() {
    let mailbox = Mailbox::default();
    steer(&mailbox, "stop").unwrap();
    let put_back = PutBack::new(mailbox, "c").hermes();
    let output = vec![json!({"type": "function_call_output", "call_id": "a", "output": "1"})];
    for parts in [&[&output][..], &[&output, &prompt("more")]] {
        assert_eq!(sent(&put_back, parts)[0]["output"], format!("1\n\n{OPEN}\nstop\n{CLOSE}"));
    }
}

#[test]
fn a_block_follows_its_conversation_to_another_provider() {
    let call = |id| json!({"id": id, "function": {"name": "f", "arguments": "{}"}});
    let tool = |id| json!({"role": "tool", "tool_call_id": id, "content": id});
    let calls = json!({"role": "assistant", "tool_calls": [call("a"), call("b")]});
    let put_back = begun(&[&prompt("go"), &vec![calls, tool("a"), tool("b")]]);

    let call = |id| json!({"type": "tool_use", "id": id, "name": "f", "input": {}});
    let result = |id| json!({"type": "tool_result", "tool_use_id": id, "content": id});
    let anthropic = vec![
        json!({"role": "assistant", "content": [call("a"), call("b")]}),
        json!({"role": "user", "content": [result("a"), result("b")]}),
    ];
    assert_eq!(places(&put_back, &[&prompt("go"), &anthropic]), [2]);
}

/// If this fails, sessions that an earlier release recorded have lost their mail.
#[test]
fn stored_anchors_keep_their_meaning() {
    let mailbox = with_hi(Policy::default());
    let step = step(Some("a"), r#"{"n": [1, true]}"#, "1");
    sent(&PutBack::new(mailbox.clone(), "c"), &[&prompt("go"), &step]);
    let anchor = mailbox.placements("c").unwrap().remove(0).anchor;
    let [version, _batch, prints] = anchor.splitn(3, '.').collect::<Vec<_>>()[..] else { panic!() };
    let (first, likeness) = prints.split_at(52);
    assert_eq!((version, first), ("a1", "13aec35f54a0800d.4d54581e95715b3f.1.a0d1f95833ef98a9"));
    assert_eq!(likeness, ".2d78ec7f27ede23c.0.1");

    // One that was stored with no likeness is still found.
    let shorter = anchor.strip_suffix(likeness).unwrap().to_owned();
    mailbox.reanchor_placements("c", &[(anchor, shorter)]).unwrap();
    assert_eq!(places(&PutBack::new(mailbox, "c"), &[&prompt("summary"), &step]), [2]);
}
