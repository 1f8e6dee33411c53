//! What each policy costs in mail and in memory. Nothing here is timed: this program counts its
//! allocations, which would slow a timing down.

use allocation_counter::measure;
use drift_guard_benches::traffic::{BOUNDS, LOADS, Traffic, policy};
use drift_guard_benches::{Plot, Report, Spread, Table, message, sized};
use drift_guard_core::{Dedup, Mailbox, Overflow, Policy, Registry};

fn main() {
    drift_guard_benches::run(|report| {
        if report.has_tables() {
            outcomes(report);
            footprint(report);
            growth(report);
        }
    });
}

fn outcomes(report: &Report) {
    let headings = [
        "load",
        "bound",
        "overflow",
        "quiet mail delivered",
        "its delay",
        "bytes a boundary",
        "peak KiB",
    ];
    let mut table = Table::new(headings);
    let mut plot =
        Plot::new("Percent of the quiet sender's mail delivered, by load and bound", Overflow::ALL);
    for load in LOADS {
        for bound in BOUNDS {
            let mut shares = Vec::new();
            for &overflow in Overflow::ALL {
                let mut outcome = Default::default();
                let memory = measure(|| {
                    let mut traffic = Traffic::new(
                        policy(overflow, Dedup::Off, sized(bound, 300)),
                        sized(load, 3),
                    );
                    (0..2 * traffic.steps_to_fill() + sized(1000, 10)).for_each(|_| traffic.step());
                    traffic.finish();
                    outcome = traffic.outcome;
                });
                let share = 100.0 * outcome.quiet_delivered as f64 / outcome.quiet_written as f64;
                shares.push(Spread::of(vec![share]));
                table.row([
                    format!("{load}x"),
                    bound.to_string(),
                    overflow.to_string(),
                    format!("{share:.0}%"),
                    format!("{:.1}", outcome.quiet_delay as f64 / outcome.quiet_delivered as f64),
                    (outcome.bytes / outcome.batches).to_string(),
                    (memory.bytes_max / 1024).to_string(),
                ]);
            }
            if load > 1 {
                plot.group(format!("{load}x, {bound}"), shares);
            }
        }
    }
    report.table("outcomes", &table);
    report.plot("quiet-sender", &plot);
}

/// The bytes that what `build` returns holds on the heap.
fn bytes_held<T>(build: impl FnOnce() -> T) -> i64 {
    let mut kept = None;
    measure(|| kept = Some(build())).bytes_current
}

fn pass_one_message(mailbox: &Mailbox) {
    mailbox.send(message("agent-0")).unwrap();
    mailbox.take().unwrap().unwrap().commit().unwrap();
}

fn footprint(report: &Report) {
    let count = sized(100_000, 100);
    let in_registry = |visit: fn(&Mailbox)| {
        let bytes = bytes_held(|| {
            let registry = Registry::default();
            (0..count).for_each(|n| visit(&registry.get(&format!("thread-{n}")).unwrap()));
            registry
        });
        bytes / count as i64
    };
    let mailbox = Mailbox::default();
    pass_one_message(&mailbox);
    let mut table = Table::new(["", "bytes"]);
    for (what, bytes) in [
        (
            "allocated by a take from an empty mailbox",
            measure(|| assert!(mailbox.take().unwrap().is_none())).bytes_total as i64,
        ),
        (
            "a new mailbox with its own policy",
            bytes_held(|| Mailbox::new(Policy::default()).unwrap()),
        ),
        ("each of 100,000 new mailboxes in a registry, its table included", in_registry(|_| {})),
        ("the same, idle again after one message each", in_registry(pass_one_message)),
    ] {
        table.row([what.to_owned(), bytes.to_string()]);
    }
    report.table("footprint", &table);
}

/// Every message has a new id and one of ever more senders: the worst case for what is remembered.
fn growth(report: &Report) {
    let mut table = Table::new(["overflow", "KiB after 100,000", "after 10,000,000", "ratio"]);
    for &overflow in Overflow::ALL {
        let [early, late] = [100_000, 10_000_000].map(|messages| {
            bytes_held(|| {
                let mailbox = Mailbox::new(Policy::default().with_overflow(overflow)).unwrap();
                for n in 0..sized(messages, 2000) {
                    if n % 1000 == 500 {
                        mailbox.take().unwrap().unwrap().commit().unwrap();
                    }
                    let _ = mailbox.try_send(
                        message(&format!("agent-{:08}", n / 100)).with_id(format!("{n:08}")),
                    );
                }
                mailbox
            })
        });
        table.row([
            overflow.to_string(),
            (early / 1024).to_string(),
            (late / 1024).to_string(),
            format!("{:.2}", late as f64 / early as f64),
        ]);
    }
    report.table("growth", &table);
}
