//! Where the model is, and what to ask it with.

use std::fmt;
use std::time::Duration;

use drift_guard_core::words::quote;
use serde_json::{Map, Value, json};
use url::{Host, Url};

use crate::{Error, Result};

/// A shorter key is a placeholder such as `none`, which is also an ordinary word.
const SHORTEST_SECRET: usize = 8;
const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// An OpenAI-compatible Chat Completions endpoint.
pub struct Endpoint {
    pub(super) url: Url,
    pub(super) key: Option<String>,
    pub(super) timeout: Duration,
    pub(super) retries: u32,
    pub(crate) model: String,
    pub(crate) params: Map<String, Value>,
}

impl Endpoint {
    /// `timeout` is for one try, and `retries` is how many more may follow the first.
    pub fn new(base_url: &str, model: &str, timeout: Duration, retries: u32) -> Result<Self> {
        let url = Url::parse(base_url.trim()).ok();
        let mut url =
            url.filter(|url| ["http", "https"].contains(&url.scheme())).ok_or_else(|| {
                Error::input("the base URL must be like http://127.0.0.1:11434/v1, or https://...")
            })?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Error::input("the base URL has a login; put the key in the environment"));
        }
        if model.trim().is_empty() {
            return Err(Error::input("the model's name is empty"));
        }
        if timeout.is_zero() || timeout > MAX_TIMEOUT {
            return Err(Error::input("the timeout must be more than zero, and at most a day"));
        }
        let base = url.path().trim_end_matches('/').trim_end_matches("/chat/completions");
        url.set_path(&format!("{base}/chat/completions"));
        url.set_fragment(None);
        let params = Map::from_iter([("temperature".to_owned(), json!(0))]);
        Ok(Self { url, key: None, timeout, retries, model: model.trim().to_owned(), params })
    }

    /// Sends `key` as a bearer token, unless it is blank.
    pub fn set_key(&mut self, key: &str) -> Result<()> {
        if !key.trim().bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::input("the API key has a space, or a character outside ASCII"));
        }
        self.key = Some(key.trim().to_owned()).filter(|key| !key.is_empty());
        Ok(())
    }

    /// Sets a field of every request. Null leaves it out.
    pub fn set_param(&mut self, name: &str, value: Value) -> Result<()> {
        if ["model", "messages", "tools", "stream"].contains(&name) {
            return Err(Error::input(format!("the parameter {} cannot be set", quote(name))));
        }
        match value {
            Value::Null => self.params.remove(name),
            value => self.params.insert(name.to_owned(), value),
        };
        Ok(())
    }

    pub(super) fn body(&self, messages: &[Value], tools: &Value) -> String {
        let mut body = Value::Object(self.params.clone());
        body["model"] = json!(self.model);
        body["messages"] = json!(messages);
        body["tools"] = tools.clone();
        // The same bytes whichever features serde_json was built with, since they are hashed.
        body.sort_all_objects();
        body.to_string()
    }

    /// The URL without its query, which may hold a secret.
    pub(super) fn address(&self) -> &str {
        &self.url[..url::Position::AfterPath]
    }

    pub(super) fn is_local(&self) -> bool {
        match self.url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        }
    }

    /// Servers quote the key and the URL in their errors.
    pub(super) fn without_secrets(&self, text: &str) -> String {
        let secrets = [self.key.as_deref(), self.url.query()].into_iter().flatten();
        secrets
            .filter(|secret| secret.len() >= SHORTEST_SECRET)
            .fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Endpoint").field(&self.address()).field(&self.model).finish()
    }
}
