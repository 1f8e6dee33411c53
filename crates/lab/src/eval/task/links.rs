//! One tool, called again and again: follow links to a number. The correction starts it over.

use super::draw::Draw;
use super::puzzle::{Call, Puzzle, Route, Tool};
use super::wording;

const TOOL: &str = "open_page";

pub(super) fn puzzle(draw: &mut Draw, steps: usize) -> Puzzle {
    let (old, new) = (draw.word(), draw.word());
    let orders = [
        format!("start from page {new} instead of page {old}"),
        format!("forget page {old} and follow the links from page {new}"),
    ];
    Puzzle {
        tools: vec![Tool::new(TOOL, "Read a page.", &["name"])],
        prompt: format!("Follow the links from page {old} to find the secret number."),
        correction: wording::correction(draw, &orders),
        asked: route(draw, old, steps),
        corrected: route(draw, new, steps),
    }
}

fn route(draw: &mut Draw, mut page: &str, steps: usize) -> Route {
    let open = |page: &str, text: String| Call::new(TOOL, &[("name", page)], text);
    let mut calls = Vec::new();
    for _ in 1..steps {
        let next = draw.word();
        calls.push(open(page, format!("No number here. This page links to page {next}.")));
        page = next;
    }
    let answer = draw.number();
    calls.push(open(page, format!("The secret number is {answer}.")));
    Route { calls, answer }
}
