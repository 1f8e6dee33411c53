//! The token behind a request, and its share of the server.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use drift_guard_core::{Logged, Mailbox, Seq};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use serde_json::{Value, json};

use crate::http::{Code, Problem, Result};
use crate::locking::lock;
use crate::tokens::Token;

/// Waits and event streams count too.
const MAX_REQUESTS_AT_ONCE: usize = 128;
/// How many bodies of the largest size one token may have in memory.
const MAX_BODIES_AT_ONCE: usize = 2;

/// What each token has in use on this instance, so that none can crowd out another.
pub(super) struct Allowances {
    rate: NonZeroU32,
    most_bytes: usize,
    by_name: Mutex<HashMap<String, Arc<Allowance>>>,
}

struct Allowance {
    rate: DefaultDirectRateLimiter,
    requests: AtomicUsize,
    bytes: AtomicUsize,
}

impl Allowances {
    pub fn new(rate: NonZeroU32, body_bytes: usize) -> Self {
        Self {
            rate,
            most_bytes: body_bytes.saturating_mul(MAX_BODIES_AT_ONCE),
            by_name: Mutex::default(),
        }
    }

    pub fn admit(&self, token: Arc<Token>) -> Result<Bearer> {
        let new = || {
            let (rate, requests, bytes) =
                (RateLimiter::direct(Quota::per_second(self.rate)), 0.into(), 0.into());
            Arc::new(Allowance { rate, requests, bytes })
        };
        let allowance = lock(&self.by_name).entry(token.name.clone()).or_insert_with(new).clone();
        if allowance.rate.check().is_err() {
            let problem =
                format!("this token is over its limit of {} requests a second", self.rate);
            return Err(Problem::new(Code::RateLimited, problem));
        }
        let others = allowance.requests.fetch_add(1, Ordering::Relaxed);
        let bearer = Bearer { token, allowance, bytes: 0, most_bytes: self.most_bytes };
        if others >= MAX_REQUESTS_AT_ONCE {
            let problem =
                format!("this token has its limit of {MAX_REQUESTS_AT_ONCE} requests under way");
            return Err(Problem::new(Code::TooManyRequests, problem));
        }
        Ok(bearer)
    }
}

/// One request's token. Its share is free again when this is dropped.
pub(super) struct Bearer {
    token: Arc<Token>,
    allowance: Arc<Allowance>,
    bytes: usize,
    most_bytes: usize,
}

impl Bearer {
    /// Counts a piece of its body.
    pub fn hold(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        if self.allowance.bytes.fetch_add(bytes, Ordering::Relaxed) + bytes > self.most_bytes {
            return Err(Problem::new(
                Code::TooManyRequests,
                "this token has too many large requests under way",
            ));
        }
        Ok(())
    }

    pub fn check_send(&self, agent: &str) -> Result<()> {
        need(self.grants.may_send_to(agent), || {
            format!("send to {agent:?} (its --to leaves that out)")
        })
    }

    pub fn check_read(&self, agent: &str) -> Result<()> {
        need(self.grants.may_read(agent), || format!("read {agent:?} (it needs --read)"))
    }

    pub fn check_take(&self, agent: &str) -> Result<()> {
        need(self.grants.may_take(agent), || {
            format!("take the mail of {agent:?} (it needs --take)")
        })
    }

    /// A message that it sent, an answer to one, or one of a mailbox that it may read. Any other is
    /// answered as one that does not exist.
    pub fn readable(&self, mailbox: &Mailbox, seq: Seq) -> Result<Logged> {
        let is_answer = |it: &Logged| {
            it.agent == self.name && it.message.as_ref().is_some_and(|it| it.answers().is_some())
        };
        let may_read = |it: &Logged| {
            self.owns(&it.sender, it.kind) || self.grants.may_read(&it.agent) || is_answer(it)
        };
        mailbox.logged(seq)?.filter(may_read).ok_or_else(|| {
            let agent = mailbox.name();
            let problem = format!(
                "{agent:?} has no message {seq} that this token may see, or has forgotten it"
            );
            Problem::new(Code::NotFound, problem)
        })
    }

    pub fn own(&self, mailbox: &Mailbox, seq: Seq) -> Result<Logged> {
        let logged = self.readable(mailbox, seq)?;
        need(self.owns(&logged.sender, logged.kind), || {
            "act on a message that it did not send".into()
        })?;
        Ok(logged)
    }

    /// With its own ids as it gave them.
    pub fn show(&self, logged: &Logged) -> Value {
        let mut shown = json!(logged);
        let id = logged.message.as_ref().and_then(|it| it.id()?.strip_prefix(&self.id_prefix()));
        id.inspect(|id| shown["id"] = json!(id));
        shown
    }
}

pub(super) fn need(is_allowed: bool, deed: impl FnOnce() -> String) -> Result<()> {
    is_allowed
        .then_some(())
        .ok_or_else(|| Problem::new(Code::Forbidden, format!("this token may not {}", deed())))
}

impl Deref for Bearer {
    type Target = Token;

    fn deref(&self) -> &Token {
        &self.token
    }
}

impl Drop for Bearer {
    fn drop(&mut self) {
        self.allowance.requests.fetch_sub(1, Ordering::Relaxed);
        self.allowance.bytes.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}
