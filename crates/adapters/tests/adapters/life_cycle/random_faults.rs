//! Seeded sequences of faults. The only oracle is the log of requests that the model answered.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use drift_guard_adapters::wire::Format::OpenAiChat;
use drift_guard_adapters::{Delivery, Failure, Outcome};
use drift_guard_core::{Fate, Leftover, Mailbox, Policy, Seq, Site};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::*;

const REPEAT: &str = "may be a repeat]";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    None,
    Status(u16),
    FullContext,
    CancelBeforeOutput,
    /// The model has begun to answer, but the adapter only sees the connection end.
    CutStream,
    /// The runtime clears the last message, and the adapter can or cannot put the mail in again.
    Cleared {
        repaired: bool,
    },
    /// The process dies, before or after the model began to answer.
    Kill {
        answered: bool,
    },
    StoreDown,
}

const FAULTS: [Fault; 11] = [
    Fault::Status(400),
    Fault::Status(429),
    Fault::Status(500),
    Fault::FullContext,
    Fault::CancelBeforeOutput,
    Fault::CutStream,
    Fault::Cleared { repaired: true },
    Fault::Cleared { repaired: false },
    Fault::Kill { answered: true },
    Fault::Kill { answered: false },
    Fault::StoreDown,
];

struct World {
    rng: Rng,
    store: Option<Arc<Shared>>,
    policy: Policy,
    puts_back: bool,
    delivery: Delivery,
    history: Vec<Value>,
    failed_request: Option<Value>,
    /// Each message's text, by its number less one.
    sent: Vec<String>,
    /// The messages that stood whole in a request that the model began to answer.
    read: HashSet<String>,
    /// Those of them whose answer the adapter could not report.
    in_doubt: HashSet<String>,
    refusals: HashMap<String, usize>,
    returned: HashSet<String>,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let policy = (Policy::default().with_site(*rng.choice(Site::ALL).unwrap()))
            .with_leftover(*rng.choice(Leftover::ALL).unwrap())
            .with_boundary_bytes(rng.usize(250..600));
        let store = seed.is_multiple_of(8).then(Shared::new);
        let mailbox = match &store {
            Some(store) => store.open(policy.clone()),
            None => Mailbox::new(policy.clone()).unwrap(),
        };
        Self {
            puts_back: rng.bool(),
            rng,
            store,
            policy,
            delivery: Delivery::new(mailbox).conversation("c"),
            history: vec![say("user", "go")],
            failed_request: None,
            sent: Vec::new(),
            read: HashSet::new(),
            in_doubt: HashSet::new(),
            refusals: HashMap::new(),
            returned: HashSet::new(),
        }
    }

    fn send(&mut self) {
        let text =
            format!("<{}{}>", self.sent.len(), if self.rng.u8(..12) == 0 { "BAD" } else { "" });
        let message = if self.rng.bool() { peer(&text) } else { user(&text) };
        self.delivery.mailbox().send(message.with_urgent(self.rng.u8(..5) == 0)).unwrap();
        self.sent.push(text);
    }

    fn set_store_down(&self, down: bool) {
        self.store.iter().for_each(|store| store.set_down(down));
    }

    /// What the process has yet to tell the store dies with it.
    fn restart(&mut self) {
        let mailbox = match &self.store {
            Some(store) => store.open(self.policy.clone()),
            None => self.delivery.mailbox().clone(),
        };
        self.set_store_down(true);
        self.delivery = Delivery::new(mailbox).conversation("c");
        self.set_store_down(false);
    }

    fn prepare(&mut self, fault: Fault) -> Value {
        let mut request = self.failed_request.take().unwrap_or_else(|| json!(self.history));
        match self.puts_back {
            true => self.delivery.before_with_put_back(&OpenAiChat, &mut request),
            false => self.delivery.before(&OpenAiChat, &mut request),
        }
        .unwrap();
        if let Fault::Cleared { repaired } = fault {
            request.as_array_mut().unwrap().last_mut().unwrap()["content"] = "[cleared]".into();
            match repaired {
                true => self.delivery.check(&OpenAiChat, &mut request).unwrap(),
                false => _ = self.delivery.sent(&request),
            }
        }
        request
    }

    fn request(&mut self, fault: Fault) {
        let request = self.prepare(fault);
        let text = request.to_string();
        let held: Vec<String> = self.sent.iter().filter(|it| text.contains(*it)).cloned().collect();
        for mail in &held {
            assert_eq!(text.matches(mail).count(), 1, "{mail} in {text}");
        }
        for block in self.delivery.blocks() {
            let was_read = self.read.iter().any(|mail| block.text.contains(mail));
            assert!(!was_read || block.text.contains(REPEAT), "an unmarked repeat: {}", block.text);
        }
        let fault = if text.contains("BAD") { Fault::Status(400) } else { fault };
        if matches!(fault, Fault::CutStream | Fault::Kill { answered: true }) {
            self.in_doubt.extend(held.iter().cloned());
            self.read.extend(held.iter().cloned());
        }
        match fault {
            Fault::Status(status) => {
                held.into_iter()
                    .filter(|_| status == 400)
                    .for_each(|it| *self.refusals.entry(it).or_default() += 1);
                self.fail(Failure::of_status(status, "no"), request);
            }
            Fault::FullContext => {
                self.fail(Failure::of_status(400, "prompt is too long"), request);
                self.compact();
            }
            Fault::CancelBeforeOutput | Fault::CutStream => self.fail(Failure::InDoubt, request),
            Fault::Kill { .. } => self.restart(),
            Fault::None | Fault::Cleared { .. } | Fault::StoreDown => {
                self.read.extend(held);
                self.set_store_down(fault == Fault::StoreDown);
                self.delivery.answered();
                self.set_store_down(false);
                self.go_on(request);
            }
        }
    }

    /// A loop may keep the failed request for its retry, but saves only what was answered.
    fn fail(&mut self, failure: Failure, request: Value) {
        self.delivery.failed(failure);
        self.failed_request = (!self.puts_back && self.rng.bool()).then_some(request);
        if self.rng.bool() {
            self.delivery.stop();
        }
    }

    fn keep(&mut self, request: Value) {
        if !self.puts_back {
            self.history = serde_json::from_value(request).unwrap();
        }
    }

    fn compact(&mut self) {
        self.failed_request = None;
        self.history = vec![say("user", &format!("summary {}", self.rng.u32(..)))];
    }

    fn go_on(&mut self, request: Value) {
        self.keep(request);
        let id = self.rng.u32(..).to_string();
        if self.rng.u8(..4) > 0 {
            return self.history.extend(step(Some(&id), "", "ok"));
        }
        self.history.push(say("assistant", &format!("done {id}")));
        if self.rng.bool() {
            self.send();
        }
        match self.delivery.end().unwrap() {
            Outcome::Placed { .. } => return,
            Outcome::Returned(mail) => {
                self.returned.extend(mail.iter().map(|it| it.text().to_owned()))
            }
            _ => {}
        }
        self.history.push(say("user", &format!("next {id}")));
    }

    fn judge(&self, is_over: bool) {
        for (seq, mail) in (1..).zip(&self.sent) {
            let fate = self.delivery.mailbox().fate(Seq(seq)).unwrap().unwrap();
            let is_read = self.read.contains(mail);
            let holds = match fate {
                Fate::Delivered => is_read,
                _ if is_read && !self.in_doubt.contains(mail) => false,
                Fate::Pending | Fate::InFlight => !is_over,
                Fate::Returned => self.returned.contains(mail),
                Fate::Undeliverable => self.refusals[mail] >= 2,
                _ => false,
            };
            assert!(holds, "{mail} is {fate}; read: {is_read}");
        }
    }
}

#[test]
fn a_message_is_delivered_if_and_only_if_the_model_answered_it() {
    let mut totals = [0; 3];
    for seed in 0..80 {
        println!("seed {seed}");
        let mut world = World::new(seed);
        for _ in 0..25 {
            for _ in 0..world.rng.usize(..3) {
                world.send();
            }
            let fault =
                if world.rng.bool() { Fault::None } else { world.rng.choice(FAULTS).unwrap() };
            world.request(fault);
            world.judge(false);
        }
        let status = |world: &World| world.delivery.mailbox().status().unwrap();
        for requests in 0.. {
            if status(&world).pending + status(&world).in_flight == 0 {
                break;
            }
            assert!(requests < 300, "the agent is wedged");
            world.request(Fault::None);
            if world.history.len() > 12 && world.delivery.blocks().is_empty() {
                world.compact();
            }
        }
        world.judge(true);
        let counters = status(&world).counters;
        let counts = [counters.delivered, counters.returned, counters.undeliverable];
        totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
    }
    assert!(totals.iter().all(|total| *total > 10), "too few of some fate were met: {totals:?}");
}
