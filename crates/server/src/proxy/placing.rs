//! Reading a request that has come whole, and placing mail in it. All of this blocks.

use std::sync::Arc;

use axum::body::Bytes;
use drift_guard_adapters::json_text::{Document, Text};
use drift_guard_adapters::proxy::{Declared, Endpoint, Outline, PassOver};
use drift_guard_adapters::{Error, Failure, Result};
use drift_guard_core::Proxied;

use super::exchange::Exchange;
use super::route::Route;

/// A request for a path that holds a conversation.
#[derive(Clone)]
pub(super) struct ModelRequest {
    pub endpoint: Endpoint,
    pub declared: Declared,
    pub body: Bytes,
}

/// A request as it goes out.
pub(super) struct Placed {
    pub body: Bytes,
    pub exchange: Option<Exchange>,
}

impl ModelRequest {
    /// Learns from a request that has gone out as it came.
    pub fn observe(&self, route: &Arc<Route>) -> Option<Exchange> {
        let (exchange, seen) = self.begin(route, &self.read().ok()?).ok()?;
        // No mail was waiting when it came.
        route.note_soon(Proxied { passed_over: None, ..seen });
        Some(exchange)
    }

    /// Puts earlier blocks back, and adds new mail if it is the main conversation's.
    pub fn place(self, route: &Arc<Route>) -> Placed {
        self.try_to_place(route).unwrap_or_else(|error| {
            if self.endpoint.is_answered && !matches!(error, Error::Mailbox(_)) {
                route.mailbox.warn_of_unsearched_output("the proxy could not read a request");
            }
            match error {
                Error::Mailbox(error) => route.store_failed(error),
                _ if self.endpoint.is_answered => route.note(&unreadable(error)),
                _ => {}
            }
            Placed { body: self.body, exchange: None }
        })
    }

    /// While the store is down: puts back the blocks that this process last knew of.
    pub fn place_without_store(self, route: &Arc<Route>) -> Placed {
        let restored = self.read().and_then(|mut text| {
            let exchange = self.begin(route, &text).ok().map(|(exchange, _)| exchange);
            let delivery = route.delivery(&self.declared.conversation);
            delivery.restore_last_known(&self.endpoint.format, &mut text)?;
            Ok(self.placed(text, exchange))
        });
        restored.unwrap_or(Placed { body: self.body, exchange: None })
    }

    fn try_to_place(&self, route: &Arc<Route>) -> Result<Placed> {
        let (format, mut text) = (self.endpoint.format, self.read()?);
        if !self.endpoint.is_answered {
            route.delivery(&self.declared.conversation).restore_in(&format, &mut text)?;
            return Ok(self.placed(text, None));
        }
        let (mut exchange, seen) = self.begin(route, &text)?;
        route.note(&seen);
        exchange.place(&mut text)?;
        Ok(self.placed(text, Some(exchange)))
    }

    fn read(&self) -> Result<Text<'_>> {
        Text::parse(
            str::from_utf8(&self.body).map_err(|_| Error::malformed("", "it is not UTF-8"))?,
        )
    }

    fn begin(&self, route: &Arc<Route>, text: &Text<'_>) -> Result<(Exchange, Proxied)> {
        let Endpoint { format, is_answered } = self.endpoint;
        if !is_answered {
            return Err(Error::malformed("", "no model answers it"));
        }
        Ok(Exchange::begin(route, format, &self.declared, &Outline::of(format, text.json())?))
    }

    fn placed(&self, text: Text<'_>, exchange: Option<Exchange>) -> Placed {
        Placed { body: text.into_changed().map_or(self.body.clone(), Bytes::from), exchange }
    }
}

impl Placed {
    /// For one that was ready only after the request had gone without it.
    pub fn discard(self) {
        self.exchange.into_iter().for_each(|exchange| exchange.fail(Failure::Unread));
    }
}

pub(super) fn unreadable(why: impl ToString) -> Proxied {
    Proxied {
        passed_over: Some(PassOver::Unreadable(why.to_string()).to_string()),
        ..Proxied::default()
    }
}
