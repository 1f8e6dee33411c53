//! Workloads that are compared with each other.

use std::fmt;
use std::time::Duration;

use criterion::Criterion;

use crate::{is_smoke_test, sized};

const ROUNDS: usize = 11;
const ROUND_TIME: Duration = Duration::from_millis(30);

type Workload<'a> = Box<dyn FnMut(u64) -> Duration + 'a>;

/// A few contestants doing the same job.
pub struct Contest<'a> {
    name: String,
    contestants: Vec<(String, Workload<'a>)>,
}

impl<'a> Contest<'a> {
    /// A contest with no contestant yet.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), contestants: Vec::new() }
    }

    /// Adds a contestant: given a number of operations, it does them and says how long they took.
    #[must_use]
    pub fn with(
        mut self,
        name: impl Into<String>,
        workload: impl FnMut(u64) -> Duration + 'a,
    ) -> Self {
        self.contestants.push((name.into(), Box::new(workload)));
        self
    }

    pub(crate) fn run_under(self, criterion: &mut Criterion) {
        let mut group = criterion.benchmark_group(self.name);
        for (name, mut workload) in self.contestants {
            group.bench_function(name, |bencher| bencher.iter_custom(&mut workload));
        }
    }

    /// Runs all contestants in each round, each round starting with the next one.
    pub(crate) fn interleave(mut self) -> Timings {
        let counts: Vec<u64> =
            self.contestants.iter_mut().map(|(_, workload)| calibrate(workload)).collect();
        let mut nanos = vec![Vec::new(); counts.len()];
        for round in 0..sized(ROUNDS, 1) {
            for index in (0..counts.len()).map(|turn| (turn + round) % counts.len()) {
                let elapsed = self.contestants[index].1(counts[index]);
                nanos[index].push(elapsed.as_secs_f64() * 1e9 / counts[index] as f64);
            }
        }
        Timings(self.contestants.into_iter().map(|(name, _)| name).zip(nanos).collect())
    }
}

impl fmt::Debug for Contest<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Contest").field(&self.name).finish()
    }
}

/// Finds how many operations fill a round, which also warms the workload up.
fn calibrate(workload: &mut Workload<'_>) -> u64 {
    let mut count = 1;
    while !is_smoke_test() && workload(count) < ROUND_TIME {
        count *= 2;
    }
    count
}

/// Each contestant's nanoseconds for one operation, round by round.
#[derive(Debug)]
pub struct Timings(Vec<(String, Vec<f64>)>);

impl Timings {
    fn rounds(&self, name: &str) -> &[f64] {
        let found = self.0.iter().find(|(known, _)| known == name);
        &found.unwrap_or_else(|| panic!("no contestant is named {name}")).1
    }

    /// Nanoseconds for one operation.
    pub fn nanos(&self, name: &str) -> Spread {
        Spread::of(self.rounds(name).to_vec())
    }

    /// The time of `name` over that of `peer`, taken within each round.
    pub fn ratio(&self, name: &str, peer: &str) -> Spread {
        Spread::of(self.rounds(name).iter().zip(self.rounds(peer)).map(|(a, b)| a / b).collect())
    }
}

/// The median and the range of some rounds. Shown as `median (least–most)`, to the given precision.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    /// The middle round.
    pub median: f64,
    /// The lowest.
    pub least: f64,
    /// The highest.
    pub most: f64,
}

impl Spread {
    /// # Panics
    ///
    /// If there are no values.
    pub fn of(mut values: Vec<f64>) -> Self {
        values.sort_by(f64::total_cmp);
        Self { median: values[values.len() / 2], least: values[0], most: values[values.len() - 1] }
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = f.precision().unwrap_or(2);
        write!(f, "{:.digits$} ({:.digits$}–{:.digits$})", self.median, self.least, self.most)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ratio_pairs_the_rounds() {
        let timings =
            Timings(vec![("a".into(), vec![2.0, 30.0, 8.0]), ("b".into(), vec![1.0, 10.0, 8.0])]);
        assert_eq!(timings.ratio("a", "b").to_string(), "2.00 (1.00–3.00)");
        assert_eq!(format!("{:.0}", timings.nanos("a")), "8 (2–30)");
    }
}
