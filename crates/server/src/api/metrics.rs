//! Figures for Prometheus. No label is a name that a client chose.

use std::sync::Mutex;
use std::time::Duration;

use axum::http::{Method, StatusCode};
use drift_guard_core::{Events, Position};
use drift_guard_host::Mailboxes;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::locking::lock;

pub(super) const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// So that a scrape ends, however fast mail comes.
const MAX_EVENTS_A_SCRAPE: usize = 200_000;

type Labels<const N: usize> = [(&'static str, String); N];

pub(super) struct Metrics {
    registry: Registry,
    requests: Family<Labels<3>, Counter>,
    seconds: Family<Labels<2>, Histogram, fn() -> Histogram>,
    fates: Family<Labels<1>, Counter>,
    gaps: Counter,
    store_is_up: Gauge,
    /// How far the store's events have been counted.
    counted: Mutex<Option<Position>>,
}

impl Metrics {
    pub fn new(mailboxes: &Mailboxes) -> Self {
        let mut it = Self {
            registry: Registry::with_prefix("drift_guard"),
            requests: Family::default(),
            seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.0005, 4.0, 9))
            }),
            fates: Family::default(),
            gaps: Counter::default(),
            store_is_up: Gauge::default(),
            counted: Mutex::new(subscribe(mailboxes, None).ok().map(|it| it.position())),
        };
        let registry = &mut it.registry;
        registry.register("http_requests", "Requests to this instance", it.requests.clone());
        registry.register(
            "http_request_seconds",
            "Time until a response began",
            it.seconds.clone(),
        );
        registry.register("messages", "Changes of fate in the whole store", it.fates.clone());
        registry.register(
            "event_gaps",
            "Times that changes were dropped before a scrape",
            it.gaps.clone(),
        );
        registry.register(
            "store_up",
            "Whether the store answered this scrape",
            it.store_is_up.clone(),
        );
        it
    }

    pub fn count_request(
        &self,
        method: &Method,
        route: Option<&str>,
        status: StatusCode,
        took: Duration,
    ) {
        let is_known = [Method::GET, Method::POST, Method::PATCH, Method::DELETE].contains(method);
        let method = ("method", if is_known { method.as_str() } else { "other" }.to_owned());
        let route = ("route", route.unwrap_or("other").to_owned());
        self.seconds.get_or_create(&[method.clone(), route.clone()]).observe(took.as_secs_f64());
        self.requests.get_or_create(&[method, route, ("status", status.as_str().into())]).inc();
    }

    /// The store's events are read only now, so that a server which nobody scrapes pays nothing. It blocks.
    pub fn scrape(&self, mailboxes: &Mailboxes) -> String {
        self.store_is_up.set(self.count_events(mailboxes).is_ok().into());
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = encode(&mut text, &self.registry);
        text
    }

    fn count_events(&self, mailboxes: &Mailboxes) -> drift_guard_host::Result<()> {
        let mut counted = lock(&self.counted);
        let mut events = subscribe(mailboxes, *counted)?;
        for _ in 0..MAX_EVENTS_A_SCRAPE {
            *counted = Some(events.position());
            let Some(event) = events.next(Some(Duration::ZERO))? else { break };
            self.gaps.inc_by(event.after_gap.into());
            let fate = if event.edited { "edited" } else { event.fate.as_str() };
            self.fates.get_or_create(&[("fate", fate.into())]).inc();
        }
        *counted = Some(events.position());
        Ok(())
    }
}

fn subscribe(mailboxes: &Mailboxes, from: Option<Position>) -> drift_guard_host::Result<Events> {
    Ok(mailboxes.registry()?.events(from)?)
}
