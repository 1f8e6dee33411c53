//! The way of one request through the proxy.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::header::{
    ACCEPT_ENCODING, AUTHORIZATION, CONTENT_ENCODING, CONTENT_LENGTH, UPGRADE,
};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, Response};
use drift_guard_adapters::proxy::{Declared, Endpoint, PassOver};
use drift_guard_core::Proxied;
use drift_guard_core::words::Bytes as Size;
use hyper::body::Incoming;

use super::access::Access;
use super::address::Address;
use super::copying::copying;
use super::exchange::Exchange;
use super::flushing::flushing;
use super::placing::{ModelRequest, Placed, unreadable};
use super::route::{Route, Routes};
use super::upstream::{NoResponse, Upstream};
use super::watching::watching;
use crate::http::{Code, Collected, Limits, Problem, Result, blocking, collect};
use crate::notes::Notes;

/// After this long with no word from the store, the request goes without new mail.
const STORE_PATIENCE: Duration = Duration::from_secs(3);
/// Reading the request is part of the same call.
const BYTES_A_FURTHER_SECOND: usize = 2 << 20;

#[derive(Debug)]
pub(super) struct Proxy {
    pub access: Access,
    pub routes: Routes,
    pub upstream: Upstream,
    pub limits: Limits,
    pub notes: Notes,
}

/// A request on its way.
struct Passing<'a> {
    proxy: &'a Proxy,
    route: Arc<Route>,
    head: Parts,
    rest: String,
}

type Sent = (Result<Response<Incoming>, NoResponse>, Option<Exchange>);

pub(super) async fn relay(
    State(proxy): State<Arc<Proxy>>,
    request: Request,
) -> Result<Response<Body>> {
    let (head, body) = request.into_parts();
    let Address { agent, rest, path } = Address::of(&head.uri)?;
    proxy.access.check(&head.headers, &agent).await?;
    // At this status Codex falls back to HTTP at once.
    if head.headers.get(UPGRADE).is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"websocket"))
    {
        return Err(Problem::new(
            Code::NoWebsocket,
            "drift-guard's proxy relays no WebSocket (use HTTP)",
        ));
    }
    let is_post = head.method == Method::POST;
    let passing = Passing { proxy: &proxy, route: proxy.routes.get(&agent)?, head, rest };
    let sent = match Endpoint::at(&path).filter(|_| is_post) {
        Some(endpoint) => passing.for_model(endpoint, body).await?,
        // Beside requests to a model, a client's other requests say nothing of why mail waits.
        None if is_post && !passing.route.has_seen_a_model_request() => {
            let passed_over = Some(PassOver::UnknownPath.to_string());
            passing.unread(body, Proxied { passed_over, ..Proxied::default() }).await
        }
        None => passing.unread(body, Proxied::default()).await,
    };
    match sent {
        (Ok(response), Some(exchange)) if exchange.is_followed() => {
            Ok(watching(response, exchange).map(flushing))
        }
        (Ok(response), _) => Ok(response.map(Body::new).map(flushing)),
        (Err(NoResponse { failure, cause }), exchange) => {
            exchange.into_iter().for_each(|exchange| exchange.fail(failure.clone()));
            let problem = format!("drift-guard's proxy got no response from its upstream: {cause}");
            proxy.notes.say(&problem);
            Err(Problem::new(Code::UpstreamFailed, problem))
        }
    }
}

impl Passing<'_> {
    async fn for_model(self, endpoint: Endpoint, body: Body) -> Result<Sent> {
        let declared = Declared::of(|name| self.head.headers.get(name)?.to_str().ok());
        let conversation = declared.conversation.clone();
        let look = move |route: &Arc<Route>| {
            let glance = route.mailbox.glance(&conversation);
            let glance = glance.inspect_err(|error| route.store_failed(error)).ok()?;
            route.resume(&glance);
            Some(glance.is_quiet)
        };
        let is_quiet = self.route.within(STORE_PATIENCE, look, drop).await.flatten();
        let request = ModelRequest { endpoint, declared, body: Bytes::new() };
        if self.head.headers.get(CONTENT_ENCODING).is_some_and(|it| it != "identity") {
            return Ok(self.unread(body, unreadable("it is compressed")).await);
        }
        let authorization = self.head.headers.get(AUTHORIZATION);
        if authorization.is_some_and(|it| it.as_bytes().starts_with(b"AWS4-")) {
            let why = "it is signed for AWS, and an edit would break the signature";
            return Ok(self.unread(body, unreadable(why)).await);
        }
        if is_quiet == Some(true) {
            return Ok(self.observed(request, body).await);
        }
        Ok(match collect(body, &self.proxy.limits, |_| Ok(())).await? {
            Collected::Whole(body) => {
                self.with_mail(ModelRequest { body, ..request }, is_quiet.is_some()).await?
            }
            Collected::TooLarge(body) => {
                let why = format!(
                    "it is over the proxy's --max-body of {}",
                    Size(self.proxy.limits.body_bytes)
                );
                self.unread(body, unreadable(why)).await
            }
        })
    }

    async fn unread(self, body: Body, seen: Proxied) -> Sent {
        let why = seen.passed_over.as_deref().unwrap_or_default();
        self.route.mailbox.warn_of_unsearched_output(why);
        self.route.note_soon(seen);
        (self.proxy.upstream.send(self.head, &self.rest, body).await, None)
    }

    /// With nothing to place, the request goes on as it comes, and is read while the model thinks.
    async fn observed(self, request: ModelRequest, body: Body) -> Sent {
        let (body, mut copy) = copying(body, self.proxy.limits.body_bytes);
        let mut sending = pin!(self.proxy.upstream.send(self.head, &self.rest, body));
        let pieces = tokio::select! {
            biased;
            Ok(pieces) = &mut copy => pieces,
            response = &mut sending => return (response, None),
        };
        let observing = blocking(move || {
            let body = pieces.concat().into();
            drop(pieces);
            Ok(ModelRequest { body, ..request }.observe(&self.route))
        });
        let (response, exchange) = tokio::join!(sending, observing);
        (response, exchange.ok().flatten())
    }

    async fn with_mail(mut self, request: ModelRequest, has_store: bool) -> Result<Sent> {
        let mut placed = None;
        if has_store {
            let reading = Duration::from_secs((request.body.len() / BYTES_A_FURTHER_SECOND) as u64);
            let (copy, patience) = (request.clone(), STORE_PATIENCE + reading);
            placed = self.route.within(patience, |route| copy.place(route), Placed::discard).await;
        }
        let Placed { body, exchange } = match placed {
            Some(placed) => {
                drop(request);
                placed
            }
            None => blocking(move || Ok(request.place_without_store(&self.route))).await?,
        };
        self.head.headers.insert(CONTENT_LENGTH, body.len().into());
        // The answer has to be readable, or the mail would count only at its end.
        if exchange.as_ref().is_some_and(Exchange::has_new_mail) {
            self.head.headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        }
        Ok((self.proxy.upstream.send(self.head, &self.rest, body.into()).await, exchange))
    }
}
