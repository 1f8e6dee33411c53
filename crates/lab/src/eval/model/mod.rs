//! The model under test: a saved reply if there is one, else a request.

mod endpoint;
mod failure;
mod http;
mod proxy;
mod reply;
mod retry;
mod saved;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::event::{Event, Observer};
use super::interrupt::Interrupt;
use crate::Result;
pub use endpoint::Endpoint;
pub(super) use failure::Failure;
use http::Http;
pub(super) use reply::Reply;
use retry::Retrier;
use saved::Saved;

pub(super) struct Model<'a> {
    endpoint: &'a Endpoint,
    http: Http<'a>,
    retrier: Retrier<'a>,
    saved: Saved,
    /// Many cells share a request, and one round of retries is enough for them all.
    failed: Mutex<HashMap<String, Failure>>,
}

impl<'a> Model<'a> {
    pub fn open(
        endpoint: &'a Endpoint,
        out: &Path,
        interrupt: Interrupt<'a>,
        observer: Observer<'a>,
    ) -> Result<Self> {
        let http = Http::new(endpoint, interrupt)?;
        let retrier = Retrier::new(endpoint.retries, interrupt, observer);
        std::fs::create_dir_all(out).map_err(|error| crate::Error::file(out, error))?;
        let saved = Saved::open(&out.join("replies.jsonl"))?;
        if let replies @ 1.. = saved.count() {
            observer(Event::Resuming { replies });
        }
        Ok(Self { endpoint, http, retrier, saved, failed: Mutex::default() })
    }

    pub fn reply(&self, messages: &[Value], tools: &Value) -> Result<Reply, Failure> {
        let body = self.endpoint.body(messages, tools);
        let hash = Sha256::new().chain_update(self.endpoint.address()).chain_update(&body);
        let request = format!("{:x}", hash.finalize());
        if let Some(reply) = self.saved.get(&request) {
            return Ok(reply);
        }
        let failed = || self.failed.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(failure) = failed().get(&request) {
            return Err(failure.clone());
        }
        let reply = self.retrier.run(|| self.http.post(&body, messages.len()));
        let reply = reply.inspect_err(|why| drop(failed().insert(request.clone(), why.clone())))?;
        Ok(self.saved.put(request, reply)?)
    }
}
