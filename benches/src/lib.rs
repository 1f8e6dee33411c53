//! What the benchmarks share.
//!
//! Each benchmark defines its workloads once, as [`Contest`]s, and runs in one of three modes:
//!
//! - `cargo bench`: under criterion, which is best for following one workload across changes.
//! - `cargo bench -- --report`: with the contestants interleaved, which is what a ratio needs on a
//!   shared machine. It prints tables; `--write` also puts them into `docs/benchmarks.md`.
//! - `cargo test --benches`: both, once and tiny, to show that they still run.

mod contest;
mod plot;
mod report;
pub mod traffic;

pub use contest::{Contest, Spread, Timings};
pub use plot::Plot;
pub use report::{Report, Table};

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use drift_guard_core::Message;

/// The size of every benchmark's message text.
pub const TEXT_BYTES: usize = 120;

const TEXT: &str = "The nightly build of the billing service failed in its integration tests; \
                    please look at that before you merge any more.";
const _: () = assert!(TEXT.len() == TEXT_BYTES);

/// Builds the payload that every contestant carries.
#[inline]
pub fn message(sender: &str) -> Message {
    Message::new(std::hint::black_box(sender), std::hint::black_box(TEXT))
}

/// Names for `count` senders.
pub fn senders(count: usize) -> Vec<String> {
    (0..count).map(|n| format!("agent-{n}")).collect()
}

/// How long `count` runs of `work` take.
#[inline]
pub fn time(count: u64, mut work: impl FnMut()) -> Duration {
    let began = Instant::now();
    (0..count).for_each(|_| work());
    began.elapsed()
}

/// Whether this run only shows that the benchmark works, so that sizes should be tiny.
pub fn is_smoke_test() -> bool {
    !has_flag("--bench") || has_flag("--test")
}

/// `full`, or at most `tiny` in a smoke test.
pub fn sized(full: usize, tiny: usize) -> usize {
    if is_smoke_test() { full.min(tiny) } else { full }
}

/// The command, built as `cargo install` builds it. A smoke test takes any build that is at hand.
pub fn command() -> PathBuf {
    let benchmark = std::env::current_exe().expect("the benchmark has a path");
    let profile = benchmark.ancestors().nth(2).expect("it is in target/PROFILE/deps");
    let binary = profile.join("drift-guard");
    if !(is_smoke_test() && binary.exists()) {
        let mut build = Command::new(env!("CARGO"));
        build.args(["build", "--locked", "--package", "drift-guard"]);
        build.args((!cfg!(debug_assertions)).then_some("--release"));
        // Build scripts watch these, and would be run again here and at the next `cargo bench`.
        let is_this_packages =
            |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
        for (name, _) in std::env::vars().filter(|(name, _)| is_this_packages(name)) {
            build.env_remove(name);
        }
        assert!(build.status().expect("cargo starts").success(), "the command does not build");
    }
    binary
}

fn has_flag(flag: &str) -> bool {
    std::env::args().any(|argument| argument == flag)
}

/// A benchmark's `main`: `describe` hands each contest to [`Report::time`] and tabulates the result.
pub fn run(describe: impl Fn(&mut Report)) {
    let wants_report = has_flag("--report") || has_flag("--write");
    if wants_report || is_smoke_test() {
        describe(&mut Report::interleaved(has_flag("--write")));
    }
    if !wants_report {
        describe(&mut Report::under_criterion());
    }
}
