//! A tool for each kind of record: join them to a phone number. The correction changes the first.

use super::draw::Draw;
use super::puzzle::{Call, Puzzle, Route, Tool};
use super::wording;

const KINDS: [&str; 5] = ["service", "team", "office", "city", "region"];

pub(super) fn puzzle(draw: &mut Draw, steps: usize) -> Puzzle {
    let kinds = &KINDS[..steps];
    let (old, new) = (draw.word(), draw.word());
    let orders = [
        format!("look up service {new} instead of service {old}"),
        format!("find the number for service {new}, not {old}"),
    ];
    let tool = |kind: &&str| Tool::new(&getter(kind), &format!("Look up one {kind}."), &["name"]);
    Puzzle {
        tools: kinds.iter().map(tool).collect(),
        prompt: format!("Find the phone number for service {old}."),
        correction: wording::correction(draw, &orders),
        asked: route(draw, old, kinds),
        corrected: route(draw, new, kinds),
    }
}

fn getter(kind: &str) -> String {
    format!("get_{kind}")
}

fn route(draw: &mut Draw, mut name: &str, kinds: &[&str]) -> Route {
    let answer = draw.number();
    let mut calls = Vec::new();
    for (index, kind) in kinds.iter().enumerate() {
        let next = draw.word();
        let result = match kinds.get(index + 1) {
            Some(owner) => format!("The {kind} {name} belongs to {owner} {next}."),
            None => format!("The {kind} {name} has phone number {answer}."),
        };
        calls.push(Call::new(&getter(kind), &[("name", name)], result));
        name = next;
    }
    Route { calls, answer }
}
