//! 95% intervals that hold up with twenty observations.

use serde::{Deserialize, Serialize};

const Z: f64 = 1.959_964;
const RESAMPLES: usize = 2000;

/// A figure and its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// What was observed.
    pub value: f64,
    /// The interval's lower end.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
}

impl Estimate {
    /// Rounded, so that the ends are exact where they should be, and JSON stays short.
    fn new(value: f64, low: f64, high: f64) -> Self {
        let [value, low, high] = [value, low, high].map(|x| (x * 1e4).round() / 1e4 + 0.0);
        Self { value, low, high }
    }

    /// `hits` out of `n`, with Wilson's score interval.
    pub(super) fn share(hits: usize, n: usize) -> Option<Self> {
        let (hits, n) = (hits as f64, (n > 0).then_some(n as f64)?);
        let middle = (hits + Z * Z / 2.0) / (n + Z * Z);
        let reach = Z * (hits * (n - hits) / n + Z * Z / 4.0).sqrt() / (n + Z * Z);
        Some(Self::new(hits / n, middle - reach, middle + reach))
    }

    /// The difference of two shares on the same `n` tasks, where the first alone succeeded in
    /// `wins` and the second alone in `losses`. The interval is Bonett and Price's (2012).
    pub(super) fn paired_difference(wins: usize, losses: usize, n: usize) -> Option<Self> {
        let (wins, losses, n) = (wins as f64, losses as f64, (n > 0).then_some(n as f64)?);
        let (up, down) = ((wins + 1.0) / (n + 2.0), (losses + 1.0) / (n + 2.0));
        let middle = up - down;
        let reach = Z * ((up + down - middle * middle) / (n + 2.0)).sqrt();
        Some(Self::new((wins - losses) / n, (middle - reach).max(-1.0), (middle + reach).min(1.0)))
    }

    /// A mean, with a seeded percentile bootstrap.
    pub(super) fn mean(values: &[f64]) -> Option<Self> {
        let n = u32::try_from(values.len()).ok().filter(|&n| n > 0)?;
        let mut rng = fastrand::Rng::with_seed(0);
        let mut resample = || (0..n).map(|_| values[rng.u32(..n) as usize]).sum::<f64>();
        let mut sums: Vec<f64> = (0..RESAMPLES).map(|_| resample()).collect();
        sums.sort_by(f64::total_cmp);
        let (tail, n) = (RESAMPLES / 40, f64::from(n));
        let total: f64 = values.iter().sum();
        Some(Self::new(total / n, sums[tail] / n, sums[RESAMPLES - 1 - tail] / n))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ends(estimate: Option<Estimate>) -> (f64, f64) {
        estimate.map(|it| (it.low, it.high)).unwrap()
    }

    /// The examples of Newcombe (1998), "Two-sided confidence intervals for the single proportion".
    #[test]
    fn a_share_has_the_published_interval() {
        assert_eq!(ends(Estimate::share(81, 263)), (0.2553, 0.3662));
        assert_eq!(ends(Estimate::share(0, 20)), (0.0, 0.1611));
        assert_eq!(ends(Estimate::share(1, 29)), (0.0061, 0.1718));
        assert_eq!(Estimate::share(0, 0), None);
    }

    #[test]
    fn a_paired_interval_covers_the_truth_about_95_times_in_100() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (win, loss) in [(0.4, 0.1), (0.2, 0.2), (0.1, 0.7)] {
            let covers = |_: &u32| {
                let draws: Vec<f64> = (0..21).map(|_| rng.f64()).collect();
                let wins = draws.iter().filter(|&&draw| draw < win).count();
                let losses = draws.iter().filter(|&&draw| draw > 1.0 - loss).count();
                let (low, high) = ends(Estimate::paired_difference(wins, losses, draws.len()));
                (low..=high).contains(&(win - loss))
            };
            let covered = (0..2000).filter(covers).count();
            assert!((1860..1970).contains(&covered), "{covered} for {win} and {loss}");
        }
    }

    #[test]
    fn a_mean_s_interval_is_near_that_of_the_normal_curve() {
        // The standard error of these is 2.887.
        let (low, high) = ends(Estimate::mean(&(1..=100).map(f64::from).collect::<Vec<_>>()));
        assert!((low - 44.84).abs() < 0.5 && (high - 56.16).abs() < 0.5, "{low} to {high}");
        assert_eq!(ends(Estimate::mean(&[3.0; 5])), (3.0, 3.0));
        assert_eq!(Estimate::mean(&[]), None);
    }
}
