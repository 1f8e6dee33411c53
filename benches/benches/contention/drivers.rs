//! Many senders and one taker, as threads or as tokio tasks.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::{Duration, Instant};

use drift_guard_benches::{message, senders};
use tokio::runtime::Runtime;

use crate::queues::Queue;

#[derive(Clone, Copy)]
pub struct Job {
    pub senders: usize,
    pub messages: u64,
    /// Whether to time each send, which slows them all.
    pub times_sends: bool,
}

pub struct Run {
    elapsed: Duration,
    delivered: usize,
    /// From the first try until the message was accepted.
    pub send_times: Vec<Duration>,
}

impl Run {
    /// The time for `messages` deliveries. What `fair` evicted cost time and counts for nothing.
    pub fn time_for(&self, messages: u64) -> Duration {
        self.elapsed.mul_f64(messages as f64 / self.delivered as f64)
    }
}

impl Job {
    fn each(self) -> u64 {
        self.messages.div_ceil(self.senders as u64)
    }

    pub fn on_threads(self, queue: Queue) -> Run {
        let (start, running) = (Barrier::new(self.senders + 1), AtomicUsize::new(self.senders));
        let names = senders(self.senders);
        let send_all = |name| {
            let mut times = Vec::new();
            start.wait();
            for _ in 0..self.each() {
                let began = self.times_sends.then(Instant::now);
                while !queue.send(message(name)) {
                    thread::yield_now();
                }
                times.extend(began.map(|began| began.elapsed()));
            }
            running.fetch_sub(1, Ordering::Release);
            times
        };
        thread::scope(|scope| {
            let threads: Vec<_> = names.iter().map(|name| scope.spawn(|| send_all(name))).collect();
            let began = Instant::now();
            start.wait();
            let mut taker = Taker::default();
            while let Some(idle) = taker.step(&queue, &running) {
                if idle {
                    thread::yield_now();
                }
            }
            let elapsed = began.elapsed();
            let send_times =
                threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect();
            Run { elapsed, delivered: taker.delivered, send_times }
        })
    }

    pub fn on_tasks(self, queue: Queue, runtime: &Runtime) -> Run {
        let (queue, running) = (Arc::new(queue), Arc::new(AtomicUsize::new(self.senders)));
        let began = Instant::now();
        let tasks = senders(self.senders).into_iter().map(|name| {
            let (queue, running) = (queue.clone(), running.clone());
            runtime.spawn(async move {
                let mut times = Vec::new();
                for _ in 0..self.each() {
                    let began = self.times_sends.then(Instant::now);
                    while !queue.send_async(message(&name)).await {
                        tokio::task::yield_now().await;
                    }
                    times.extend(began.map(|began| began.elapsed()));
                }
                running.fetch_sub(1, Ordering::Release);
                times
            })
        });
        let tasks: Vec<_> = tasks.collect();
        let taker = runtime.spawn(async move {
            let mut taker = Taker::default();
            while let Some(idle) = taker.step(&queue, &running) {
                if idle {
                    tokio::task::yield_now().await;
                }
            }
            (began.elapsed(), taker.delivered)
        });
        let (elapsed, delivered) = runtime.block_on(taker).unwrap();
        let send_times =
            tasks.into_iter().flat_map(|task| runtime.block_on(task).unwrap()).collect();
        Run { elapsed, delivered, send_times }
    }
}

#[derive(Default)]
struct Taker {
    scratch: Vec<drift_guard_core::Message>,
    delivered: usize,
}

impl Taker {
    /// Takes once. Says whether there was nothing, or `None` when there never will be more.
    fn step(&mut self, queue: &Queue, running: &AtomicUsize) -> Option<bool> {
        let senders_done = running.load(Ordering::Acquire) == 0;
        let taken = queue.take(&mut self.scratch);
        self.delivered += taken;
        (taken > 0 || !senders_done).then_some(taken == 0)
    }
}
