//! Random policies and operations. The ranges are small, so that limits and collisions are common.

use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::{collection, option};

use crate::{Dedup, Kind, Leftover, Message, Overflow, Policy, Site};

#[derive(Clone, Debug)]
pub enum Operation {
    Send(Message),
    Take {
        budget: Option<usize>,
        holder: Option<&'static str>,
    },
    /// These five count back from the newest batch or receipt.
    Commit(usize),
    Drop(usize),
    Detach(usize),
    Settle(usize),
    Release(usize),
    /// These two count back from the newest number.
    Cancel(u64),
    Edit(u64, String),
    Advance(Duration),
    EndRun,
    Drain,
    Close,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub operation: Operation,
    /// Looking applies the passing of time, so always looking would hide what forgets to.
    pub then_look: bool,
}

pub fn policy() -> impl Strategy<Value = Policy> {
    let history = prop_oneof![3 => 1..20usize, 1 => Just(4096)];
    let limits = (1..12usize, prop_oneof![60..400usize, Just(1 << 20)], 190..500usize, history);
    let overflow = prop_oneof![Just(Overflow::Fair), select(Overflow::ALL)];
    let choices =
        (overflow, select(Dedup::ALL), select(Site::ALL), select(Leftover::ALL), any::<bool>());
    (limits, choices).prop_map(|(limits, choices)| {
        let (max_messages, max_bytes, boundary_bytes, history) = limits;
        let (overflow, dedup, site, leftover, tag) = choices;
        let (lease, max_wakes) = (Duration::from_secs(10), 2);
        Policy {
            max_messages,
            max_bytes,
            boundary_bytes,
            overflow,
            dedup,
            site,
            leftover,
            tag,
            lease,
            max_wakes,
            history,
            log_bytes: 400,
            ..Policy::default()
        }
    })
}

fn text() -> impl Strategy<Value = String> {
    let common = select(&["ping", "one\ntwo"][..]).prop_map(String::from);
    prop_oneof![2 => common, 6 => "[a-z][a-z \n]{0,50}", 1 => "x{100,300}"]
}

fn message() -> impl Strategy<Value = Message> {
    let sender = prop_oneof![Just("flood"), select(&["a", "ab", "c"][..])];
    let labels = (
        option::weighted(0.3, 0..6),
        option::weighted(0.25, 0..2),
        option::weighted(0.2, 1..15u64),
    );
    (sender, text(), select(Kind::ALL), prop::bool::weighted(0.2), labels).prop_map(
        |(sender, text, kind, urgent, (id, key, ttl))| {
            let mut message = Message::new(sender, text).with_kind(kind).with_urgent(urgent);
            if let Some(id) = id {
                message = message.with_id(format!("id{id}"));
            }
            if let Some(key) = key {
                message = message.with_key(format!("k{key}"));
            }
            match ttl {
                Some(seconds) => message.with_ttl(Duration::from_secs(seconds)),
                None => message,
            }
        },
    )
}

pub fn steps() -> impl Strategy<Value = Vec<Step>> {
    let back = || prop_oneof![3 => Just(0), 1 => 0..3usize];
    let take =
        (option::weighted(0.2, 40..250usize), option::weighted(0.3, select(&["h1", "h2"][..])));
    let operation = prop_oneof![
        200 => message().prop_map(Operation::Send),
        50 => take.prop_map(|(budget, holder)| Operation::Take { budget, holder }),
        30 => back().prop_map(Operation::Commit),
        15 => back().prop_map(Operation::Drop),
        15 => back().prop_map(Operation::Detach),
        15 => back().prop_map(Operation::Settle),
        5 => back().prop_map(Operation::Release),
        25 => (1..13u64).prop_map(|seconds| Operation::Advance(Duration::from_secs(seconds))),
        8 => (0..6u64).prop_map(Operation::Cancel),
        16 => (0..6u64, text()).prop_map(|(back, text)| Operation::Edit(back, text)),
        15 => Just(Operation::EndRun),
        2 => Just(Operation::Drain),
        1 => Just(Operation::Close),
    ];
    collection::vec(
        (operation, any::<bool>()).prop_map(|(operation, then_look)| Step { operation, then_look }),
        1..90,
    )
}
