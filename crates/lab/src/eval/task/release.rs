//! A pipeline of actions that ends in a receipt. The correction changes only the last call, so it
//! has to be kept in mind.

use super::draw::Draw;
use super::puzzle::{Call, Puzzle, Route, Tool};
use super::wording;

/// The steps between building and deploying, and how each is reported.
const STAGES: [(&str, &str); 3] = [("scan", "Scanned"), ("sign", "Signed"), ("upload", "Uploaded")];
const TARGETS: [(&str, &str); 4] =
    [("staging", "production"), ("production", "staging"), ("europe", "asia"), ("canary", "beta")];

pub(super) fn puzzle(draw: &mut Draw, steps: usize) -> Puzzle {
    let stages = &STAGES[..steps - 2];
    let project = draw.word();
    let (old, new) = draw.one_of(&TARGETS);
    let orders = [
        format!("deploy to {new} instead of {old}"),
        format!("use {new} as the target, not {old}"),
    ];

    let purpose = "Build a project. Returns the id of its image.";
    let mut tools = vec![Tool::new("build", purpose, &["project"])];
    let mut image = image_id(draw, 0);
    let built = format!("Built image {image}.");
    let mut calls = vec![Call::new("build", &[("project", project)], built)];
    for (stage, done) in stages {
        tools.push(Tool::new(stage, &format!("Make a {} image.", done.to_lowercase()), &["image"]));
        let next = image_id(draw, calls.len());
        calls.push(Call::new(stage, &[("image", &image)], format!("{done} as image {next}.")));
        image = next;
    }
    tools.push(Tool::new("deploy", "Deploy an image to a target.", &["image", "target"]));

    let mut route = |target: &str| {
        let answer = draw.number();
        let result = format!("Deployed to {target}. The receipt number is {answer}.");
        let deploy = Call::new("deploy", &[("image", &image), ("target", target)], result);
        Route { calls: calls.iter().cloned().chain([deploy]).collect(), answer }
    };
    Puzzle {
        tools,
        prompt: format!("Get a receipt number for a release of project {project} to {old}."),
        asked: route(old),
        corrected: route(new),
        correction: wording::correction(draw, &orders),
    }
}

/// Not a word, or a small model guesses it from the project's name instead of waiting for it.
fn image_id(draw: &mut Draw, step: usize) -> String {
    format!("img-{}{}", char::from(draw.one_of(b"dfkmqtxz")), 2 * step + 2 + draw.below(2))
}
