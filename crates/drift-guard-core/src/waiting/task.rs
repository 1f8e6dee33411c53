//! Driving a wait under tokio.

use std::sync::Arc;
use std::task::{Wake, Waker};

use tokio::sync::{Notify, Semaphore};
use tokio::time::{Instant, timeout};

use super::{Step, Wait};
use crate::{Error, Result, StoreError};

/// Thousands of waits can wake at once, and the blocking pool would give each a thread.
static LOOKS: Semaphore = Semaphore::const_new(8);

#[derive(Default)]
struct Bell(Notify);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

impl<T: Send + 'static> Wait<T> {
    pub(crate) async fn finish(mut self) -> Result<T> {
        let (start, bell) = (Instant::now(), Arc::new(Bell::default()));
        loop {
            let (does_io, waker) = (self.does_io(), Waker::from(bell.clone()));
            let permit = if does_io { LOOKS.acquire().await.ok() } else { None };
            let elapsed = start.elapsed();
            let look = move || {
                let _permit = permit;
                self.look_after(elapsed, &waker).map(|step| (step, self))
            };
            match offload(does_io, look).await? {
                (Step::Done(value), _) => return Ok(value),
                (Step::Sleep(at_most), wait) => {
                    self = wait;
                    let _ = timeout(at_most, bell.0.notified()).await;
                }
            }
        }
    }
}

/// Runs `work` on tokio's blocking pool if it does I/O, and else in place.
pub(crate) async fn offload<T, E>(
    does_io: bool,
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, E>
where
    T: Send + 'static,
    E: From<Error> + Send + 'static,
{
    if !does_io {
        return work();
    }
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|failure| {
        match failure.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            Err(_) => {
                Err(Error::from(StoreError::new("the async runtime is shutting down")).into())
            }
        }
    })
}
