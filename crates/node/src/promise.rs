//! A job's result as a promise.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use napi::bindgen_prelude::{Object, ToNapiValue};
use napi::{Env, JsDeferred, JsValue, sys};
use napi_derive::napi;

use crate::fault::{Fault, Result};
use crate::lane::{InLane, Lane, lock};

/// How long `process.exit()` waits for a store to hear of the last reports.
const LAST_WAIT: Duration = Duration::from_secs(5);

static UNTOLD_REPORTS: Mutex<usize> = Mutex::new(0);
static ALL_TOLD: Condvar = Condvar::new();

pub(crate) type Promise<'env> = napi::Result<Object<'env>>;
/// A value that has yet to reach JavaScript's thread.
pub(crate) type Answer = Box<dyn FnOnce(Env) -> napi::Result<sys::napi_value> + Send>;
/// It keeps the process alive until it is resolved.
pub(crate) type Deferred = JsDeferred<sys::napi_value, Answer>;

pub(crate) trait Value: ToNapiValue + Send + 'static {}
impl<T: ToNapiValue + Send + 'static> Value for T {}

pub(crate) fn answer(value: impl Value) -> Answer {
    Box::new(|env| Ok(value.into_unknown(&env)?.raw()))
}

/// Gives `start` a job that makes `call` and settles the promise.
pub(crate) fn promise<'env>(
    env: &'env Env,
    call: Box<dyn FnOnce() -> Result<Answer> + Send>,
    start: impl FnOnce(Box<dyn FnOnce() + Send>),
) -> Promise<'env> {
    let (deferred, promise): (Deferred, _) = env.create_deferred()?;
    start(Box::new(move || {
        let result = catch_unwind(AssertUnwindSafe(call));
        match result.unwrap_or_else(|panic| Err(Fault::of_panic(&*panic))) {
            Ok(answer) => deferred.resolve(answer),
            Err(fault) => deferred.reject(fault.into()),
        }
    }));
    Ok(promise)
}

impl<T: Clone + Send> InLane<T> {
    /// Makes a call after those that are already in its lane.
    pub(crate) fn call<'env, V: Value>(
        &self,
        env: &'env Env,
        call: impl FnOnce(&T) -> Result<V> + Send + 'static,
    ) -> Promise<'env> {
        self.call_by(env, Lane::push, call)
    }

    /// Makes a call after those that any mailbox in its place already has.
    pub(crate) fn call_after_all<'env, V: Value>(
        &self,
        env: &'env Env,
        call: impl FnOnce(&T) -> Result<V> + Send + 'static,
    ) -> Promise<'env> {
        self.call_by(env, Lane::push_after_all, call)
    }

    /// A call that is made even if the process is told to exit first.
    pub(crate) fn report<'env>(
        &self,
        env: &'env Env,
        call: impl FnOnce(&T) -> Result<()> + Send + 'static,
    ) -> Promise<'env> {
        let untold = Untold::new();
        self.call(env, move |value| {
            let _untold = untold;
            call(value)
        })
    }

    fn call_by<'env, V: Value>(
        &self,
        env: &'env Env,
        push: fn(&Lane, Box<dyn FnOnce() + Send>),
        call: impl FnOnce(&T) -> Result<V> + Send + 'static,
    ) -> Promise<'env> {
        let value = T::clone(self);
        promise(env, Box::new(move || call(&value).map(answer)), |job| push(&self.lane, job))
    }
}

struct Untold;

impl Untold {
    fn new() -> Self {
        *lock(&UNTOLD_REPORTS) += 1;
        Self
    }
}

impl Drop for Untold {
    fn drop(&mut self) {
        *lock(&UNTOLD_REPORTS) -= 1;
        ALL_TOLD.notify_all();
    }
}

/// Blocks, so it is only for a process whose event loop has stopped.
#[napi(catch_unwind)]
pub fn finish_reports() {
    drop(ALL_TOLD.wait_timeout_while(lock(&UNTOLD_REPORTS), LAST_WAIT, |untold| *untold > 0));
}
