//! Any number of asyncio waits, served by a few threads.
//!
//! The threads are Python's, and stay in `next_answer` without the GIL until some wait is over. So
//! a waker, which a store's listener calls, never needs the GIL, and an idle wait costs no Python.

use std::collections::{BTreeSet, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use drift_guard_core::waiting::Step;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::errors::{DriftGuardError, to_python};
use crate::wait::{Answer, AnyWait, Wait};

/// So that a deadline cannot overflow.
const LONGEST_SLEEP: Duration = Duration::from_secs(24 * 3600);

/// The caller's name for a wait.
type Token = u64;

#[pyclass(module = "drift_guard._native", frozen)]
pub(crate) struct Scheduler(Arc<Shared>);

struct Shared {
    process: u32,
    state: Mutex<State>,
    first_changed: Condvar,
}

#[derive(Default)]
struct State {
    waits: HashMap<Token, Slot>,
    /// The waits that are asleep, by the time of their next look.
    due: BTreeSet<(Instant, Token)>,
}

enum Slot {
    Asleep { task: Task, until: Instant },
    Looking { woken: bool, cancelled: bool },
}

struct Task {
    wait: Box<dyn AnyWait>,
    waker: Waker,
}

struct Alarm(Arc<Shared>, Token);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.0.wake(self.1);
    }
}

impl State {
    fn put_to_sleep(&mut self, token: Token, task: Task, until: Instant) {
        self.waits.insert(token, Slot::Asleep { task, until });
        self.due.insert((until, token));
    }
}

impl Shared {
    /// Core is never called with this held, since core calls wakers with its own locks held.
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A forked child has none of the threads, and one of them may have had the lock.
    fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }

    fn wake(&self, token: Token) {
        if self.is_inherited() {
            return;
        }
        let (mut state, now) = (self.lock(), Instant::now());
        let State { waits, due } = &mut *state;
        match waits.get_mut(&token) {
            Some(Slot::Looking { woken, .. }) => *woken = true,
            Some(Slot::Asleep { until, .. }) if *until > now => {
                due.remove(&(*until, token));
                due.insert((now, token));
                *until = now;
                drop(state);
                self.first_changed.notify_one();
            }
            _ => {}
        }
    }

    fn next_due(&self) -> (Token, Task) {
        let mut state = self.lock();
        loop {
            let now = Instant::now();
            let (at, token) = state.due.first().copied().unwrap_or((now + LONGEST_SLEEP, 0));
            if at > now {
                let woken = self.first_changed.wait_timeout(state, at - now);
                state = woken.unwrap_or_else(PoisonError::into_inner).0;
                continue;
            }
            state.due.pop_first();
            let looking = Slot::Looking { woken: false, cancelled: false };
            if let Some(Slot::Asleep { task, .. }) = state.waits.insert(token, looking) {
                return (token, task);
            }
        }
    }

    fn next_answer(&self) -> (Token, Answer) {
        loop {
            let (token, mut task) = self.next_due();
            let step = catch_unwind(AssertUnwindSafe(|| task.wait.look(&task.waker)));
            let mut state = self.lock();
            let answer: Answer = match (step, state.waits.remove(&token)) {
                (Ok(Ok(Step::Sleep(nap))), Some(Slot::Looking { woken, cancelled: false })) => {
                    let nap = if woken { Duration::ZERO } else { nap.min(LONGEST_SLEEP) };
                    let until = Instant::now() + nap;
                    state.put_to_sleep(token, task, until);
                    // Each idle thread has to know the first deadline: any other may get stuck.
                    if !woken && state.due.first() == Some(&(until, token)) {
                        self.first_changed.notify_all();
                    }
                    continue;
                }
                (Ok(Ok(Step::Sleep(_))), _) => Box::new(|py| Ok(py.None())),
                (Ok(Ok(Step::Done(answer))), _) => answer,
                (Ok(Err(error)), _) => Box::new(|_| Err(to_python(error))),
                (Err(_), _) => Box::new(|_| Err(DriftGuardError::new_err("a wait panicked"))),
            };
            drop(state);
            return (token, answer);
        }
    }
}

#[pymethods]
impl Scheduler {
    #[new]
    fn new() -> Self {
        let (state, first_changed) = Default::default();
        Self(Arc::new(Shared { process: std::process::id(), state, first_changed }))
    }

    /// Begins a wait, under a token that no other has had.
    fn add(&self, token: Token, wait: &Wait) -> PyResult<()> {
        let wait = wait.inner.end().ok_or_else(|| PyValueError::new_err("the wait has begun"))?;
        let task = Task { wait, waker: Arc::new(Alarm(self.0.clone(), token)).into() };
        self.0.lock().put_to_sleep(token, task, Instant::now());
        self.0.first_changed.notify_one();
        Ok(())
    }

    /// Ends a wait. False if it is too late for that: `next_answer` then gives what the last look
    /// found, or `None`.
    fn cancel(&self, py: Python<'_>, token: Token) -> bool {
        if self.0.is_inherited() {
            return true;
        }
        let mut state = self.0.lock();
        match state.waits.remove(&token) {
            Some(Slot::Asleep { task, until }) => {
                state.due.remove(&(until, token));
                drop(state);
                // It may hold the last handle to a store, which then closes.
                py.detach(|| drop(task));
                true
            }
            Some(Slot::Looking { woken, .. }) => {
                state.waits.insert(token, Slot::Looking { woken, cancelled: true });
                false
            }
            None => false,
        }
    }

    /// Runs waits until one is over. Returns its token, and its answer or its exception.
    fn next_answer(&self, py: Python<'_>) -> (Token, Py<PyAny>) {
        let (token, answer) = py.detach(|| self.0.next_answer());
        (token, answer(py).unwrap_or_else(|error| error.into_value(py).into_any()))
    }
}
