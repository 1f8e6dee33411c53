//! One try of one request.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde_json::Value;
use ureq::Agent;
use ureq::http::HeaderMap;
use ureq::tls::{RootCerts, TlsConfig};

use super::{Endpoint, Failure, Reply, proxy};
use crate::eval::interrupt::Interrupt;

const MAX_REPLY_BYTES: u64 = 4 << 20;
const MAX_REASON_CHARS: usize = 300;
/// How OpenAI and LiteLLM tell a spent quota from a rate limit, which has the same status.
const SPENT_QUOTA: [&str; 2] = ["insufficient_quota", "budget_exceeded"];

/// A try that gave no reply.
pub(super) struct FailedTry {
    pub reason: String,
    pub cause: Cause,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cause {
    /// No API answered at that address.
    Unreachable,
    /// It may pass. The server may have said when.
    Temporary(Option<Duration>),
    /// The server will not take this request, but may take others.
    Rejected,
    /// The key, the URL or the model's name is wrong, or the account has no credit.
    Misconfigured,
    /// Nobody waits for the reply any more.
    Stopped,
}

pub(super) struct Http<'a> {
    endpoint: &'a Endpoint,
    agent: Agent,
    interrupt: Interrupt<'a>,
}

impl<'a> Http<'a> {
    pub fn new(endpoint: &'a Endpoint, interrupt: Interrupt<'a>) -> crate::Result<Self> {
        #[allow(deprecated, reason = "the other provider needs a far heavier C build")]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(provider))
            .root_certs(RootCerts::PlatformVerifier);
        let config = Agent::config_builder()
            .proxy(proxy::choose(endpoint, |name| std::env::var(name).ok())?)
            .tls_config(tls.build())
            .timeout_global(Some(endpoint.timeout))
            .http_status_as_error(false)
            // The key goes to the address that the user gave, and to no other.
            .max_redirects(0);
        Ok(Self { endpoint, agent: config.build().into(), interrupt })
    }

    /// `position` is where the reply will stand in the transcript.
    pub fn post(&self, body: &str, position: usize) -> Result<Reply, FailedTry> {
        let mut request = self.agent.post(self.endpoint.url.as_str());
        if let Some(key) = &self.endpoint.key {
            request = request.header("authorization", format!("Bearer {key}"));
        }
        let body = body.to_owned();
        let exchange = self.interrupt.wait_for(move || {
            let mut response = request.content_type("application/json").send(body)?;
            let bytes = response.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec()?;
            Ok(response.map(|_| bytes))
        });
        let response = exchange
            .map_err(|(Failure::Fatal(reason) | Failure::Request(reason))| FailedTry {
                reason,
                cause: Cause::Stopped,
            })?
            .map_err(|error| self.broken(&error))?;
        let text = String::from_utf8_lossy(response.body()).into_owned();
        // Written again first, so that no escape sequence hides the key.
        let text = serde_json::from_str(&text).map_or(text, |json: Value| json.to_string());
        let text = self.endpoint.without_secrets(&text);
        let json: Value = serde_json::from_str(&text).unwrap_or_default();

        let status = response.status().as_u16();
        let (cause, hint) = match status {
            200..300 => match Reply::read(&json, position) {
                Some(reply) => return Ok(reply),
                None if is_page(response.headers()) => {
                    (Cause::Unreachable, " with a web page (check the base URL)")
                }
                // A router reports its provider's failure in a 200.
                None => (Cause::Temporary(None), " with no chat completion"),
            },
            401 | 403 => (Cause::Misconfigured, " (check the API key)"),
            402 => (Cause::Misconfigured, " (check the account's credit)"),
            429 if is_spent_quota(&json) => (Cause::Misconfigured, " (check the account's quota)"),
            300..=399 | 404 | 405 => (Cause::Misconfigured, " (check the base URL and the model)"),
            408 | 409 | 429 | 500.. => (Cause::Temporary(retry_after(response.headers())), ""),
            _ if text.contains("temperature") => {
                (Cause::Rejected, " (try --param temperature=null)")
            }
            _ => (Cause::Rejected, ""),
        };
        let said = [&json["error"]["message"], &json["error"], &json["message"]];
        let said = said.into_iter().find_map(Value::as_str).unwrap_or(&text).trim();
        let said: String = said.chars().take(MAX_REASON_CHARS).collect();
        Err(FailedTry { reason: format!("the server answered {status}{hint}: {said}"), cause })
    }

    fn broken(&self, error: &ureq::Error) -> FailedTry {
        use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
        let (reason, cause) = match error {
            ureq::Error::Timeout(_) => {
                let timeout = humantime::format_duration(self.endpoint.timeout);
                (format!("no reply within {timeout}"), Cause::Temporary(None))
            }
            ureq::Error::BodyExceedsLimit(_) => {
                (format!("the reply is over {} MiB", MAX_REPLY_BYTES >> 20), Cause::Rejected)
            }
            ureq::Error::Io(io)
                if [BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof]
                    .contains(&io.kind()) =>
            {
                (format!("the connection broke: {io}"), Cause::Temporary(None))
            }
            _ => (format!("cannot reach {}: {error}", self.endpoint.address()), Cause::Unreachable),
        };
        FailedTry { reason: self.endpoint.without_secrets(&reason), cause }
    }
}

fn is_page(headers: &HeaderMap) -> bool {
    headers.get("content-type").is_some_and(|it| it.as_bytes().starts_with(b"text/html"))
}

fn is_spent_quota(body: &Value) -> bool {
    let mut labels = ["code", "type"].into_iter().filter_map(|name| body["error"][name].as_str());
    labels.any(|label| SPENT_QUOTA.contains(&label))
}

/// `Retry-After` is seconds or a date (RFC 9110). OpenAI and Azure also give milliseconds.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let number = |name: &str, per_second: f64| {
        Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? / per_second).ok()
    };
    number("retry-after-ms", 1000.0).or_else(|| number("retry-after", 1.0)).or_else(|| {
        let date = httpdate::parse_http_date(header("retry-after")?).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    })
}
