//! `compare` and `compare --recommend` on a trace of a million messages, reading it included.

use std::fmt::Write;
use std::time::Instant;

use drift_guard_benches::{Table, message, sized};
use drift_guard_core::{Overflow, Policy};
use drift_guard_lab::{Assumptions, Trace, Traffic, recommend};

fn main() {
    drift_guard_benches::run(|report| {
        if !report.has_tables() {
            return;
        }
        let messages = sized(1_000_000, 300);
        let mut table = Table::new(["traffic", "command", "seconds"]);
        let traces = [
            ("1,000 chats, a flood in 1 run of 1,000", trace(messages, 1000, 1000)),
            ("one agent, a flood in every run", trace(messages, 1, 1)),
        ];
        for (name, text) in traces {
            let read = || {
                let trace = Trace::read(&text).expect("the trace is valid");
                Traffic::new(name, trace, Assumptions::default()).expect("the defaults are valid")
            };
            let mut measure = |command: &str, sent: &dyn Fn() -> usize| {
                let began = Instant::now();
                assert!(sent() >= messages);
                table.row([name, command, &format!("{:.1}", began.elapsed().as_secs_f64())]);
            };
            let policy = Policy::default();
            measure("`compare`", &|| {
                read().compare(&policy, Overflow::ALL).expect("it runs").rows[0].row.sent
            });
            measure("`--recommend`", &|| {
                recommend(&read(), &policy, &[]).expect("it runs").row().row.sent
            });
        }
        report.table("compare", &table);
    });
}

/// Each run has a prompt, and may have a correction, a peer's note and a flood of 600 lines.
fn trace(messages: usize, agents: usize, runs_a_flood: usize) -> String {
    let (mut random, body) = (fastrand::Rng::with_seed(1), message("ci"));
    let mut clocks = vec![1_769_851_800_000_u64; agents];
    let (mut text, mut sent) = (String::new(), 0);
    while sent < messages {
        let agent = random.usize(..agents);
        clocks[agent] += random.u64(90_000..7_200_000);
        let mut mail = vec![(0, "dana", "user")];
        mail.extend((random.u8(..3) == 0).then(|| (random.u64(..70_000), "dana", "user")));
        mail.extend((random.u8(..3) == 0).then(|| (random.u64(..200_000), "billing", "peer")));
        if random.usize(..runs_a_flood) == 0 {
            mail.extend((0..600).map(|line| (12_000 + 20 * line, "ci", "peer")));
        }
        sent += mail.len();
        for (after, from, kind) in mail {
            let (at, body) = (clocks[agent] + after, body.text());
            let _ = writeln!(
                text,
                r#"{{"at":{at},"agent":"chat-{agent}","from":"{from}","kind":"{kind}","text":"{body}"}}"#
            );
        }
    }
    text
}
