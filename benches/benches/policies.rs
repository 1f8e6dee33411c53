//! The time that each policy takes: under overload, and as the queue gets deep.

use std::time::{Duration, Instant};

use drift_guard_benches::traffic::{BOUNDS, LOADS, PER_BOUNDARY, Traffic, policy};
use drift_guard_benches::{Contest, Report, Table, message, senders, sized};
use drift_guard_core::{Dedup, Mailbox, Overflow};

fn main() {
    drift_guard_benches::run(|report| {
        overload(report);
        depth(report);
    });
}

/// Runs whole steps until `sends` more were tried, and scales the time to that number.
fn time_sends(traffic: &mut Traffic, sends: u64) -> Duration {
    let (before, began) = (traffic.outcome.sends, Instant::now());
    while traffic.outcome.sends - before < sends {
        traffic.step();
    }
    began.elapsed().mul_f64(sends as f64 / (traffic.outcome.sends - before) as f64)
}

fn overload(report: &mut Report) {
    let mut table = Table::new(
        ["load", "bound"].into_iter().chain(Overflow::ALL.iter().map(|overflow| overflow.as_str())),
    );
    let name = |overflow, dedup| format!("{overflow}, dedup {dedup}");
    for load in LOADS {
        for bound in BOUNDS {
            let mut contest = Contest::new(format!("load {load}x, bound {bound}"));
            for &overflow in Overflow::ALL {
                for &dedup in Dedup::ALL {
                    let mut filled = None;
                    contest = contest.with(name(overflow, dedup), move |sends| {
                        let traffic = filled.get_or_insert_with(|| {
                            let mut traffic = Traffic::new(
                                policy(overflow, dedup, sized(bound, 300)),
                                sized(load, 3),
                            );
                            (0..traffic.steps_to_fill()).for_each(|_| traffic.step());
                            traffic
                        });
                        time_sends(traffic, sends)
                    });
                }
            }
            let Some(timings) = report.time(contest) else { continue };
            let cells = Overflow::ALL.iter().map(|&overflow| {
                let nanos = Dedup::ALL
                    .iter()
                    .map(|&dedup| format!("{:.0}", timings.nanos(&name(overflow, dedup)).median));
                nanos.collect::<Vec<_>>().join(" / ")
            });
            table.row([format!("{load}x"), bound.to_string()].into_iter().chain(cells));
        }
    }
    report.table("overload time", &table);
}

/// A mailbox that stays `depth` deep while mail flows through it.
struct Deep {
    mailbox: Mailbox,
    names: Vec<String>,
    sent: usize,
    overloaded: bool,
}

impl Deep {
    fn new(overflow: Overflow, depth: usize, sender_count: usize, overloaded: bool) -> Self {
        let bound = if overloaded { depth } else { 2 * depth };
        let mailbox = Mailbox::new(policy(overflow, Dedup::Id, bound)).unwrap();
        let mut deep = Self { mailbox, names: senders(sender_count), sent: 0, overloaded };
        deep.send(depth);
        deep
    }

    fn send(&mut self, count: usize) {
        for _ in 0..count {
            self.sent += 1;
            let _ = self.mailbox.try_send(message(&self.names[self.sent % self.names.len()]));
        }
    }

    fn time(&mut self, sends: u64) -> Duration {
        let (before, began) = (self.sent, Instant::now());
        while ((self.sent - before) as u64) < sends {
            let delivered = self.mailbox.take().unwrap().unwrap().commit().unwrap().delivered;
            assert!(delivered >= PER_BOUNDARY);
            self.send(if self.overloaded { 2 * delivered } else { delivered });
        }
        began.elapsed().mul_f64(sends as f64 / (self.sent - before) as f64)
    }
}

fn depth(report: &mut Report) {
    let mut table = Table::new(
        ["senders", "load"]
            .into_iter()
            .chain(Overflow::ALL.iter().map(|overflow| overflow.as_str())),
    );
    let name = |overflow, depth| format!("{overflow} at {depth}");
    for sender_count in [1, 10_000] {
        for (load, overloaded) in [("1x", false), ("2x, full", true)] {
            let mut contest = Contest::new(format!("depth, {sender_count} senders, load {load}"));
            for &overflow in Overflow::ALL {
                for depth in [100, 100_000] {
                    let mut deep = None;
                    contest = contest.with(name(overflow, depth), move |sends| {
                        let fill = || {
                            Deep::new(
                                overflow,
                                sized(depth, 300),
                                sized(sender_count, 50),
                                overloaded,
                            )
                        };
                        deep.get_or_insert_with(fill).time(sends)
                    });
                }
            }
            let Some(timings) = report.time(contest) else { continue };
            let cells = Overflow::ALL.iter().map(|&overflow| {
                timings.ratio(&name(overflow, 100_000), &name(overflow, 100)).to_string()
            });
            table.row([sender_count.to_string(), load.to_owned()].into_iter().chain(cells));
        }
    }
    report.table("depth", &table);
}
