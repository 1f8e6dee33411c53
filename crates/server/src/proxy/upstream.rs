//! The one server that requests are relayed to.

use std::error::Error as _;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::{CONNECTION, EXPECT, HOST};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Request, Response, Uri, Version};
use drift_guard_adapters::Failure;
use drift_guard_host::Error;
use hyper::body::Incoming;
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::client::legacy::{Client, ResponseFuture};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::{ClientConfig, RootCertStore};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Under the five seconds after which many model servers close an idle connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
/// A provider's edge keeps one for far longer, and a new one costs a handshake.
const IDLE_TIMEOUT_WITH_TLS: Duration = Duration::from_secs(50);
const BUFFER_BYTES: usize = 128 << 10;
/// These are about one connection (RFC 9110, 7.6.1), and are not passed on.
const HOP_BY_HOP: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

/// A model's API.
pub struct Upstream {
    /// With no slash at its end.
    base: String,
    send: Box<dyn Fn(Request<Body>) -> ResponseFuture + Send + Sync>,
}

/// A request that got no response.
pub(super) struct NoResponse {
    pub failure: Failure,
    /// It has nothing of the request in it.
    pub cause: String,
}

impl Upstream {
    /// For an `https` URL, `HTTPS_PROXY` and `NO_PROXY` count, and the system's certificates.
    pub fn new(url: &str) -> Result<Self, Error> {
        // The URL is not quoted: it may hold a key.
        let invalid = |problem: &str| Error::Invalid(format!("invalid --upstream: {problem}"));
        let uri =
            url.parse::<Uri>().ok().filter(|it| matches!(it.scheme_str(), Some("http" | "https")));
        let uri =
            uri.ok_or_else(|| invalid("it is not a URL that starts with http:// or https://"))?;
        if url.contains(['?', '#']) || uri.authority().is_some_and(|it| it.as_str().contains('@')) {
            return Err(invalid("it has a query or a password (the client sends its own key)"));
        }
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        tcp.set_keepalive(Some(Duration::from_secs(30)));
        let base = url.trim_end_matches('/').to_owned();
        if uri.scheme_str() == Some("http") {
            return Ok(Self::through(base, tcp, IDLE_TIMEOUT));
        }
        let tls = HttpsConnectorBuilder::new().with_tls_config(tls()?).https_only().enable_http1();
        Ok(match Matcher::from_env().intercept(&uri) {
            None => Self::through(base, tls.wrap_connector(tcp), IDLE_TIMEOUT_WITH_TLS),
            Some(proxy) if proxy.uri().scheme_str() == Some("http") => {
                let tunnel = Tunnel::new(proxy.uri().clone(), tcp);
                let tunnel =
                    proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth);
                Self::through(base, tls.wrap_connector(tunnel), IDLE_TIMEOUT_WITH_TLS)
            }
            Some(_) => {
                let problem = "HTTPS_PROXY or ALL_PROXY is not an http:// URL, the only kind that \
                               drift-guard can go through (change it, or list the upstream in NO_PROXY)";
                return Err(Error::Invalid(problem.into()));
            }
        })
    }

    fn through(
        base: String,
        connector: impl Connect + Clone + Send + Sync + 'static,
        idle_timeout: Duration,
    ) -> Self {
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(idle_timeout)
            .http1_max_buf_size(BUFFER_BYTES)
            .build(connector);
        Self { base, send: Box::new(move |request| client.request(request)) }
    }

    /// `rest` is empty, or starts with `/` or `?`. To drop this future, or the response, ends the request.
    pub(super) async fn send(
        &self,
        mut head: Parts,
        rest: &str,
        body: Body,
    ) -> Result<Response<Incoming>, NoResponse> {
        let unsent = |cause: String| NoResponse { failure: Failure::Unread, cause };
        head.uri = format!("{}{rest}", self.base)
            .parse()
            .map_err(|_| unsent("its URL is too long".into()))?;
        head.version = Version::HTTP_11;
        remove_hop_by_hop(&mut head.headers);
        let ours = head.headers.keys().filter(|name| name.as_str().starts_with("x-drift-guard-"));
        for name in ours.cloned().chain([HOST, EXPECT]).collect::<Vec<_>>() {
            head.headers.remove(name);
        }
        let mut response = (self.send)(Request::from_parts(head, body)).await.map_err(|error| {
            let causes = std::iter::successors(error.source(), |it| (*it).source());
            let cause = causes.last().map_or(error.to_string(), ToString::to_string);
            if error.is_connect() {
                unsent(cause)
            } else {
                NoResponse { failure: Failure::InDoubt, cause }
            }
        })?;
        remove_hop_by_hop(response.headers_mut());
        *response.version_mut() = Version::HTTP_11;
        Ok(response)
    }
}

impl fmt::Debug for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upstream").finish_non_exhaustive()
    }
}

fn tls() -> Result<ClientConfig, Error> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if roots.is_empty() {
        let problem =
            "this system has no trusted certificates (name a file of them in SSL_CERT_FILE)";
        return Err(Error::Invalid(problem.into()));
    }
    #[allow(deprecated, reason = "the other provider needs a far heavier C build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    Ok(builder
        .map_err(|it| Error::Io(it.to_string()))?
        .with_root_certificates(roots)
        .with_no_client_auth())
}

fn remove_hop_by_hop(headers: &mut HeaderMap) {
    let lists = headers.get_all(CONNECTION).iter().filter_map(|it| it.to_str().ok());
    let named: Vec<String> =
        lists.flat_map(|it| it.split(',')).map(|it| it.trim().into()).collect();
    for name in named.iter().map(String::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}
