//! Whole runs over HTTP, against a model that refuses what the real API would.

use drift_guard_adapters::custom_loop::append_to;
use drift_guard_adapters::langgraph::{Node, Thread};
use drift_guard_adapters::{PutBack, adapter};
use drift_guard_core::{Leftover, Mailbox, Policy, Site};
use drift_guard_testkit::{Api, Model, Turn};
use serde_json::{Value, json};

use crate::client::*;
use crate::langgraph::reduce;
use crate::support::*;

/// Given the history before each call, may change it, and returns what to send.
type Boundary = Box<dyn FnMut(&mut Value) -> Value>;

/// Three batches of two calls, then an answer. With mail, a peer and the user write during each
/// model call. Returns what the model was sent.
fn run(api: Api, mailbox: &Mailbox, with_mail: bool, mut boundary: Boundary) -> Vec<Vec<Value>> {
    let sender = mailbox.clone();
    let model = Model::start_with(move |call, _| {
        if with_mail {
            sender.send(peer(&format!("peer-{call}"))).unwrap();
            sender.send(user(&format!("user-{call}"))).unwrap();
        }
        let calls = vec![("f".into(), json!({})); 2];
        Some(if call < 3 { Turn::Calls(calls) } else { Turn::answer("done") })
    });
    let mut history = prompt(api);
    loop {
        let reply = post(&model, api, &boundary(&mut history));
        let (turn, results) =
            play(api, &reply.unwrap_or_else(|_| panic!("{:?}", model.refusals())));
        if results.is_empty() {
            break;
        }
        history.as_array_mut().unwrap().extend([turn, results].concat());
    }
    model.requests().iter().map(|it| it[api.key()].as_array().unwrap().clone()).collect()
}

fn assert_zero_turn(api: Api, boundary: impl Fn(Mailbox) -> Boundary) {
    let unguarded = run(api, &Mailbox::default(), false, Box::new(|history| history.clone()));
    assert_eq!(run(api, &Mailbox::default(), false, boundary(Mailbox::default())), unguarded);
    for site in Site::ALL {
        let mailbox = Mailbox::new(Policy::default().with_site(*site)).unwrap();
        let requests = run(api, &mailbox, true, boundary(mailbox.clone()));
        assert_eq!((requests.len(), unguarded.len()), (4, 4));
        assert!(requests.windows(2).all(|pair| pair[1].starts_with(&pair[0])), "{requests:?}");
        for (call, request) in requests.iter().enumerate() {
            for (sent_in, sender) in (0..4).flat_map(|call| [(call, "peer"), (call, "user")]) {
                let copies =
                    json!(request).to_string().matches(&format!("{sender}-{sent_in}")).count();
                assert_eq!(copies, usize::from(sent_in < call), "at {site}: {request:?}");
            }
        }
        assert_eq!(mailbox.pending().unwrap(), 2, "mail sent during the last call is kept");
    }
}

#[test]
fn wire_formats_and_hermes() {
    for (api, name) in FORMATS.into_iter().chain([(Api::Chat, "hermes")]) {
        assert_zero_turn(api, |mailbox| {
            Box::new(move |history| {
                adapter(name).unwrap().deliver(&mailbox, history).unwrap();
                history.clone()
            })
        });
    }
}

#[test]
fn put_back_in_each_format_and_wording() {
    for ((api, _), hermes) in FORMATS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        assert_zero_turn(api, |mailbox| {
            let put_back = PutBack::new(mailbox, "c");
            let put_back = if hermes { put_back.hermes() } else { put_back };
            Box::new(move |history| {
                let mut request = history.clone();
                put_back.deliver(&mut request).unwrap();
                request
            })
        });
    }
}

#[test]
fn a_plain_result() {
    assert_zero_turn(Api::Chat, |mailbox| {
        Box::new(move |history| {
            let last = history.as_array_mut().unwrap().last_mut().unwrap();
            if let (true, Value::String(result)) = (last["role"] == "tool", &mut last["content"]) {
                append_to(&mailbox, result).unwrap();
            }
            history.clone()
        })
    });
}

#[test]
fn the_langgraph_node_with_every_first_try_thrown_away() {
    const TYPES: [(&str, &str); 3] = [("user", "human"), ("assistant", "ai"), ("tool", "tool")];
    assert_zero_turn(Api::Chat, |mailbox| {
        let (node, mut state, mut read) = (Node::with_mailbox(mailbox), json!([]), 0);
        Box::new(move |history| {
            for mut message in history.as_array().unwrap()[read..].iter().cloned() {
                let role = message.as_object_mut().unwrap().shift_remove("role").unwrap();
                message["type"] = TYPES.iter().find(|it| role == it.0).unwrap().1.into();
                message["id"] = read.to_string().into();
                reduce(&mut state, vec![message]);
                read += 1;
            }
            let _lost = node.before_model(&Thread::new("t"), &state).unwrap();
            let update = node.before_model(&Thread::new("t"), &state).unwrap();
            reduce(&mut state, update.messages);
            let to_chat = |mut message: Value| {
                message["role"] = TYPES.iter().find(|it| message["type"] == it.1).unwrap().0.into();
                let is_sent = |key: &str| !["type", "id", "response_metadata"].contains(&key);
                message.as_object_mut().unwrap().retain(|key, _| is_sent(key));
                message
            };
            state.as_array().unwrap().iter().cloned().map(to_chat).collect()
        })
    });
}

#[test]
fn a_wake_is_one_more_call_that_the_api_accepts() {
    for (api, name) in FORMATS {
        let mailbox = with_hi(Policy::default().with_leftover(Leftover::Wake));
        let model = Model::start(vec![Turn::answer("done"), Turn::answer("noted")]);
        let mut history = prompt(api);
        loop {
            let (turn, _) = play(api, &post(&model, api, &history).unwrap());
            history.as_array_mut().unwrap().extend(turn);
            if !adapter(name).unwrap().end_run(&mailbox, &mut history).unwrap().is_placed() {
                break;
            }
        }
        assert_eq!((model.requests().len(), mailbox.status().unwrap().counters.wakes), (2, 1));
    }
}

#[test]
fn mail_between_a_call_and_its_result_is_a_400() {
    let (model, step) = (Model::start(vec![Turn::answer("done")]), step(Some("a"), "", "1"));
    let refused = post(&model, Api::Chat, &json!([step[0], say("user", "mail"), step[1]]));
    assert!(matches!(refused, Err(ureq::Error::StatusCode(400))));
    assert_eq!((model.requests().len(), model.refusals().len()), (0, 1));
}
