//! A bar on a terminal, and a line at every tenth elsewhere.

use drift_guard_lab::eval::Event;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::output;

pub struct Progress {
    bar: ProgressBar,
    runs: u64,
}

impl Progress {
    pub fn new(runs: usize) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} runs, {eta} left");
        let bar = ProgressBar::new(runs as u64)
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_finish(ProgressFinish::AndClear);
        bar.tick();
        Self { bar, runs: runs as u64 }
    }

    pub fn show(&self, event: Event<'_>) {
        match event {
            Event::Resuming { replies } => self.bar.suspend(|| {
                output::note(format!("saved replies: {replies}; no request is sent twice"));
            }),
            Event::Ran => {
                self.bar.inc(1);
                let (done, tenths) = (self.bar.position(), |done: u64| done * 10 / self.runs);
                if self.bar.is_hidden() && tenths(done) > tenths(done - 1) {
                    output::eprint("progress", format!("{done}/{} runs", self.runs));
                }
            }
            Event::Retrying { reason, wait } => self.bar.suspend(|| {
                output::note(format!("trying again in {:.1} s: {reason}", wait.as_secs_f64()));
            }),
        }
    }
}
