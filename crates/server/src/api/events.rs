//! The changes of fate that a token may see, as server-sent events.

use std::convert::Infallible;
use std::time::Duration;

use axum::http::HeaderMap;
use axum::response::Sse;
use axum::response::sse::Event;
use drift_guard_core::{Events, Position};
use futures_util::{Stream, StreamExt, stream};
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;

use super::extract::{Call, Query};
use crate::http::{Problem, Result, blocking};

/// A silent stream says its position this often, which also keeps gateways from closing it.
const HEARTBEAT: Duration = Duration::from_secs(15);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Choice {
    agent: Option<String>,
    from: Option<Position>,
}

struct Subscriber {
    call: Call,
    events: Events,
    agent: Option<String>,
    /// A gap before an event that it may not see is told with the next that it may.
    has_gap: bool,
}

pub(super) async fn follow(
    call: Call,
    Query(Choice { agent, from }): Query<Choice>,
    headers: HeaderMap,
) -> Result<Sse<impl Stream<Item = Result<Event, Infallible>>>> {
    let resumed = headers.get("last-event-id").filter(|it| !it.is_empty());
    let from =
        resumed.map(|it| String::from_utf8_lossy(it.as_bytes()).parse()).transpose()?.or(from);
    let mailboxes = call.api.mailboxes.clone();
    let events = blocking(move || Ok(mailboxes.registry()?.events(from)?)).await?;
    // So that a client which loses the stream before any event can resume it.
    let opening = position(&events);
    let subscriber = Subscriber { call, events, agent, has_gap: false };
    let rest = stream::unfold(Some(subscriber), async |subscriber| {
        let mut subscriber = subscriber?;
        match subscriber.next().await {
            Ok(event) => Some((event?, Some(subscriber))),
            Err(problem) => {
                Some((Event::default().event("error").data(problem.body().to_string()), None))
            }
        }
    });
    Ok(Sse::new(stream::iter([opening]).chain(rest).map(Ok)))
}

impl Subscriber {
    /// `None` once the server stops.
    async fn next(&mut self) -> Result<Option<Event>, Problem> {
        let (Call { api, bearer, .. }, deadline) = (&self.call, Instant::now() + HEARTBEAT);
        loop {
            let wait = deadline.saturating_duration_since(Instant::now());
            let next = tokio::select! {
                biased;
                () = api.stopping.cancelled() => return Ok(None),
                problem = api.keyring.revoked(bearer) => return Err(problem),
                next = self.events.next_async(Some(wait)) => next,
            };
            let Some(mut event) = next? else { return Ok(Some(self.heartbeat())) };
            self.has_gap |= event.after_gap;
            let is_wanted = self.agent.as_ref().is_none_or(|agent| *agent == event.agent);
            if is_wanted
                && (bearer.owns(&event.sender, event.kind) || bearer.grants.may_read(&event.agent))
            {
                event.after_gap = std::mem::take(&mut self.has_gap);
                return Ok(Some(
                    Event::default().id(event.position.to_string()).data(json!(event).to_string()),
                ));
            }
            if wait.is_zero() {
                return Ok(Some(self.heartbeat()));
            }
        }
    }

    /// To resume from past a gap that has not been told would hide it.
    fn heartbeat(&self) -> Event {
        if self.has_gap { Event::default().comment("") } else { position(&self.events) }
    }
}

/// An id with no data, which a client keeps and does not show.
fn position(events: &Events) -> Event {
    Event::default().id(events.position().to_string())
}
