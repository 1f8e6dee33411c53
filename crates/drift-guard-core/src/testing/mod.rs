//! The property suite that every store must pass. Outside the public contract.
//!
//! It plays seeded random operations, under a random policy, on a real mailbox and on a reference
//! model made of plain vectors, and compares every answer.

mod model;
mod operations;
mod player;

use std::sync::atomic::{AtomicU64, Ordering};

use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::MailboxBuilder;

/// Runs `cases` cases, each on a new mailbox from `builder`, whose policy and clock it replaces.
///
/// # Panics
///
/// With the shortest sequence found on which the mailbox and the model differ.
pub fn check_against_model(builder: &MailboxBuilder, cases: u32) {
    static MAILBOXES: AtomicU64 = AtomicU64::new(0);
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(0xd21f7),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(
        &(operations::policy(), operations::steps()),
        |(policy, steps)| {
            let name = format!(
                "model-{}-{}",
                std::process::id(),
                MAILBOXES.fetch_add(1, Ordering::Relaxed)
            );
            player::play(builder, &name, policy, steps);
            Ok(())
        },
    );
    if let Err(failure) = outcome {
        panic!("{failure}");
    }
}
