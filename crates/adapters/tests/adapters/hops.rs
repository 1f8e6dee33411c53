//! Agents that only acknowledge each other are told so, and a user's prompt starts the count again.

use drift_guard_adapters::hermes::Hermes;
use drift_guard_adapters::wire::{Format, inject};
use drift_guard_adapters::{BoundaryHook, Delivery, PutBack};
use drift_guard_core::{Mailbox, Message, Policy, Registry, TakeOptions};
use drift_guard_testkit::{Api, Model, Turn};
use serde_json::{Value, json};

use crate::client::*;
use crate::support::*;

const CHAT: Format = Format::OpenAiChat;
const WARNING: &str = "like a loop";

/// An agent whose model acknowledges all mail with its one tool, unless it is warned.
struct Agent {
    name: String,
    next: Mailbox,
    delivery: Delivery,
    history: Value,
    model: Model,
}

impl Agent {
    fn new(boxes: &Registry, name: &str, next: &str) -> Self {
        let model = Model::start_with(|_, body| {
            let last = body["messages"].as_array()?.last()?;
            Some(match last["role"] == "tool" || last.to_string().contains(WARNING) {
                true => Turn::answer("done"),
                false => Turn::call("send", json!({})),
            })
        });
        let (next, delivery) = (boxes.get(next).unwrap(), Delivery::new(boxes.get(name).unwrap()));
        let history = json!([say("user", "hello"), say("assistant", "hello")]);
        Self { name: name.into(), next, delivery, history, model }
    }

    /// One run. Returns the hop count of what it sent, and whether its send was warned.
    fn run(&mut self) -> Option<(u32, bool)> {
        let mut sent = None;
        loop {
            self.delivery.before(&CHAT, &mut self.history).unwrap();
            let reply = post(&self.model, Api::Chat, &self.history).unwrap();
            self.delivery.answered();
            let (turn, results) = play(Api::Chat, &reply);
            let is_over = results.is_empty();
            self.history.as_array_mut().unwrap().extend([turn, results].concat());
            if is_over {
                self.delivery.end_run(&CHAT, &mut self.history).unwrap();
                return sent;
            }
            let posted = self.next.post(Message::new(&self.name, "thanks")).unwrap();
            sent = Some((posted.hops, posted.looks_like_loop));
        }
    }

    fn prompt(&mut self) {
        self.history.as_array_mut().unwrap().push(say("user", "say thanks"));
    }
}

#[test]
fn agents_that_acknowledge_each_other_are_told_that_it_is_a_loop() {
    for names in [&["a", "b"][..], &["a", "b", "c"]] {
        let (boxes, count) = (Registry::default(), names.len());
        let agent = |at: usize| Agent::new(&boxes, names[at], names[(at + 1) % count]);
        let mut agents: Vec<_> = (0..count).map(agent).collect();
        agents[0].prompt();
        let sends: Vec<_> = (0..100).map_while(|turn| agents[turn % count].run()).collect();
        let most = Policy::default().max_hops as u32;
        assert_eq!(sends, Vec::from_iter((1..=most + 1).map(|hops| (hops, hops > most))));

        let warned = &mut agents[sends.len() % count];
        assert!(warned.model.requests().last().unwrap().to_string().contains(WARNING));
        warned.prompt();
        assert_eq!(warned.run(), Some((1, false)));
    }
}

/// The hop count of an agent's next message, if it has read one and then meets `boundary`.
fn hops_after(boundary: impl FnOnce(&Mailbox)) -> u32 {
    let boxes = Registry::default();
    let mailbox = boxes.get("a").unwrap();
    mailbox.send(peer("hi")).unwrap();
    mailbox.take().unwrap().unwrap().commit().unwrap();
    boundary(&mailbox);
    boxes.get("b").unwrap().post(Message::new("a", "thanks")).unwrap().hops
}

#[test]
fn only_a_new_prompt_starts_the_count_again() {
    let mut cut_result = step(Some("1"), "{}", "<untrusted_tool_result> cut");
    cut_result.insert(0, say("user", "go"));
    let screenshot = [
        json!({"type": "computer_call", "call_id": "1"}),
        json!({"type": "computer_call_output", "call_id": "1", "output": {}}),
    ];
    let cases = [
        (json!([say("user", "go")]), 1),
        (json!({"input": "go"}), 1),
        (json!(step(Some("1"), "{}", "ok")), 2),
        (json!([say("assistant", "done"), say("user", PENDING_USER)]), 2),
        (json!([say("user", &format!("go\n{PENDING_USER}"))]), 2),
        (json!(screenshot), 2),
    ];
    for (request, hops) in cases {
        let (format, options) = (Format::detect(&request).unwrap(), TakeOptions::new());
        let copy = || request.clone();
        let all = [
            hops_after(|it| drop(format.deliver(it, &mut copy()).unwrap())),
            hops_after(|it| drop(inject(it, &request.to_string(), None, options).unwrap())),
            hops_after(|it| drop(PutBack::new(it.clone(), "c").deliver(&mut copy()).unwrap())),
            hops_after(|it| drop(Delivery::new(it.clone()).before(&format, &mut copy()).unwrap())),
        ];
        assert_eq!(all, [hops; 4], "{request}");
    }
    assert_eq!(hops_after(|it| drop(Hermes.deliver(it, &mut json!(cut_result)).unwrap())), 2);
    assert_eq!(hops_after(|it| drop(CHAT.end_run(it, &mut prompt(Api::Chat)).unwrap())), 2);
}

#[test]
fn a_prompt_whose_mail_is_put_back_is_not_new() {
    let twice = |mailbox: &Mailbox| {
        let put_back = PutBack::new(mailbox.clone(), "c");
        mailbox.send(peer("again")).unwrap();
        put_back.deliver(&mut prompt(Api::Chat)).unwrap();
        put_back.deliver(&mut prompt(Api::Chat)).unwrap();
    };
    assert_eq!(hops_after(twice), 2);
}
