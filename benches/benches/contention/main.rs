//! A mailbox beside other queues: on one thread, and with many senders against one taker.

mod drivers;
mod queues;

use std::time::{Duration, Instant};

use drift_guard_benches::traffic::PER_BOUNDARY;
use drift_guard_benches::{Contest, Plot, Report, Spread, Table, message, sized};
use drivers::{Job, Run};
use queues::{FAIR, MUTEX, NAMES, Queue, TOKIO};

const SENDERS: [usize; 4] = [1, 2, 8, 64];

fn main() {
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_time().build().unwrap();
    drift_guard_benches::run(|report| {
        one_thread(report);
        contended(
            report,
            &[
                ("threads", &Job::on_threads),
                ("tasks", &|job, queue| job.on_tasks(queue, &runtime)),
            ],
        );
    });
}

fn headings(first: &str, last: &[&str]) -> Table {
    Table::new([first].iter().chain(&NAMES).chain(last))
}

fn cycle(queue: &Queue, per_boundary: usize, messages: u64) -> Duration {
    let (boundaries, mut scratch) = (messages.div_ceil(per_boundary as u64), Vec::new());
    let began = Instant::now();
    for _ in 0..boundaries {
        for _ in 0..per_boundary {
            queue.try_send(message("agent-0"));
        }
        assert_eq!(queue.take(&mut scratch), per_boundary);
    }
    began.elapsed().mul_f64(messages as f64 / (boundaries * per_boundary as u64) as f64)
}

fn one_thread(report: &mut Report) {
    let mut table = headings("messages a boundary", &["fair / bare mutex"]);
    for per_boundary in [PER_BOUNDARY, 1] {
        let contest = NAMES.iter().fold(
            Contest::new(format!("one thread, {per_boundary} a boundary")),
            |contest, name| {
                let queue = Queue::named(name);
                contest.with(*name, move |messages| cycle(&queue, per_boundary, messages))
            },
        );
        if let Some(timings) = report.time(contest) {
            let nanos = NAMES.map(|name| format!("{:.0}", timings.nanos(name).median));
            table.row(
                [per_boundary.to_string()]
                    .into_iter()
                    .chain(nanos)
                    .chain([timings.ratio(FAIR, MUTEX).to_string()]),
            );
        }
    }
    report.table("one thread", &table);
}

type Driver<'a> = &'a dyn Fn(Job, Queue) -> Run;

fn contended(report: &mut Report, drivers: &[(&str, Driver<'_>)]) {
    let mut throughput = headings("senders", &["fair / bare mutex", "fair / tokio mpsc"]);
    let mut latency = headings("senders", &[]);
    let mut plot =
        Plot::new("Millions of messages delivered a second, by senders (more is better)", NAMES);
    for (kind, driver) in drivers {
        for senders in SENDERS {
            let label = format!(
                "{senders} {}",
                if senders == 1 { kind.trim_end_matches('s') } else { kind }
            );
            // Enough messages that starting the senders is not what is measured.
            let least = sized(20_000, 64) as u64;
            let contest = NAMES.iter().fold(Contest::new(&label), |contest, name| {
                contest.with(*name, move |messages| {
                    let job = Job { senders, messages: messages.max(least), times_sends: false };
                    driver(job, Queue::named(name)).time_for(messages)
                })
            });
            let Some(timings) = report.time(contest) else { continue };
            let nanos = NAMES.map(|name| timings.nanos(name));
            let ratios = [MUTEX, TOKIO].map(|peer| timings.ratio(FAIR, peer).to_string());
            throughput.row(
                [label.clone()]
                    .into_iter()
                    .chain(nanos.map(|n| format!("{:.0}", n.median)))
                    .chain(ratios),
            );
            plot.group(
                &label,
                nanos.map(|n| Spread {
                    median: 1e3 / n.median,
                    least: 1e3 / n.most,
                    most: 1e3 / n.least,
                }),
            );
            let job = Job { senders, messages: least, times_sends: true };
            latency.row(
                [label].into_iter().chain(send_percentiles(|name| driver(job, Queue::named(name)))),
            );
        }
    }
    report.table("throughput", &throughput);
    report.table("latency", &latency);
    report.plot("contention", &plot);
}

/// Each contestant's `p50 / p99` in microseconds, over a few interleaved runs.
fn send_percentiles(run: impl Fn(&str) -> Run) -> [String; NAMES.len()] {
    let mut times = NAMES.map(|_| Vec::new());
    for _ in 0..sized(5, 1) {
        for (name, times) in NAMES.iter().zip(&mut times) {
            times.extend(run(name).send_times);
        }
    }
    times.map(|mut times| {
        times.sort_unstable();
        let micros = |percent: usize| times[times.len() * percent / 100].as_secs_f64() * 1e6;
        format!("{:.2} / {:.1}", micros(50), micros(99))
    })
}
