//! One of core's waits, which `ts/core/wait.ts` drives. It has a thread only while it looks.

use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};

use drift_guard_core::waiting::{self, Step};
use napi::Env;
use napi_derive::napi;

use crate::fault::{Fault, Result};
use crate::lane::{InLane, Lane, lock};
use crate::promise::{Answer, Deferred, Promise, Value, answer, promise};

type Look = Box<dyn FnMut(&Waker) -> Result<Step<Answer>> + Send>;

#[napi]
pub struct Wait {
    /// `None` once it has ended.
    look: InLane<Arc<Mutex<Option<Look>>>>,
    alarm: Arc<Alarm>,
}

#[derive(Default)]
struct Alarm(Mutex<Sleep>);

#[derive(Default)]
struct Sleep {
    /// Since the last look began.
    was_woken: bool,
    sleeper: Option<Deferred>,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        let mut sleep = lock(&self.0);
        sleep.was_woken = true;
        sleep.sleeper.take().into_iter().for_each(|it| it.resolve(answer(())));
    }
}

impl Wait {
    pub(crate) fn new<T: Send + 'static, V: Value>(
        lane: &Lane,
        mut wait: waiting::Wait<T>,
        mut conclude: impl FnMut(T) -> Result<V> + Send + 'static,
    ) -> Self {
        let look: Look = Box::new(move |waker| match wait.look(waker)? {
            // In a list, to tell it from a time to sleep.
            Step::Done(value) => Ok(Step::Done(answer(vec![conclude(value)?]))),
            Step::Sleep(at_most) => Ok(Step::Sleep(at_most)),
        });
        let look = InLane::new(Arc::new(Mutex::new(Some(look))), lane.clone());
        Self { look, alarm: Arc::default() }
    }
}

#[napi]
impl Wait {
    /// Gives `[answer]`, or else the most milliseconds to sleep before the next look.
    #[napi(catch_unwind)]
    pub fn look<'env>(&self, env: &'env Env) -> Promise<'env> {
        let (look, alarm) = (Arc::clone(&self.look), self.alarm.clone());
        let call = move || {
            lock(&alarm.0).was_woken = false;
            let mut look = lock(&look);
            match look.as_mut().ok_or_else(|| Fault::other("the wait has ended"))?(&alarm.into())? {
                Step::Done(answer) => Ok(answer),
                Step::Sleep(at_most) => Ok(answer(at_most.as_secs_f64() * 1000.0)),
            }
        };
        promise(env, Box::new(call), |job| self.look.lane.push(job))
    }

    /// Resolves once it is woken, which may have happened during the last look.
    #[napi(catch_unwind)]
    pub fn sleep<'env>(&self, env: &'env Env) -> Promise<'env> {
        let (deferred, promise): (Deferred, _) = env.create_deferred()?;
        match &mut *lock(&self.alarm.0) {
            Sleep { was_woken: true, .. } => deferred.resolve(answer(())),
            Sleep { sleeper, .. } => *sleeper = Some(deferred),
        }
        Ok(promise)
    }

    #[napi(catch_unwind)]
    pub fn wake(&self) {
        self.alarm.wake_by_ref();
    }

    /// Stops watching the mailbox, without waiting for the garbage collector.
    #[napi(catch_unwind)]
    pub fn end(&self) {
        self.wake();
        let look = Arc::clone(&self.look);
        self.look.lane.push(Box::new(move || *lock(&look) = None));
    }
}
