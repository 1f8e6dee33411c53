//! `proxy` beside nginx and an LLM gateway, and `serve` beside the library. Run it with
//! `scripts/bench-http`, whose arguments name the parts to run.

mod client;
mod first_byte;
mod open_streams;
mod sends;
mod servers;
mod transcript;
mod upstream;

use drift_guard_benches::Report;

type Part = (&'static str, fn(&Report));

const PARTS: [Part; 3] =
    [("first-byte", first_byte::run), ("open-streams", open_streams::run), ("sends", sends::run)];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|it| !it.starts_with("--")).collect();
    let names = PARTS.map(|(name, _)| name);
    assert!(wanted.iter().all(|it| names.contains(&it.as_str())), "the parts are {names:?}");
    drift_guard_benches::run(|report| {
        for (name, run) in PARTS {
            if wanted.is_empty() || wanted.iter().any(|it| it == name) {
                run(report);
            }
        }
    });
}
