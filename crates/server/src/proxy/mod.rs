//! `drift-guard proxy`: relays `/a/NAME/REST` to the upstream's `/REST`, with NAME's mail placed.

mod access;
mod address;
mod copying;
mod exchange;
mod flushing;
mod placing;
mod relay;
mod route;
mod upstream;
mod watching;

use std::sync::Arc;

use axum::Router;
pub use drift_guard_adapters::proxy::MailIn;
use drift_guard_host::{Mailboxes, Result};

use self::access::Access;
use self::relay::Proxy;
use self::route::Routes;
pub use self::upstream::Upstream;
use crate::http::{Limits, Listener};
use crate::notes::Notes;

/// How a proxy works.
#[derive(Debug)]
pub struct Options {
    /// Where every request goes.
    pub upstream: Upstream,
    /// Which requests take mail.
    pub mail_in: MailIn,
    /// Whether it asks for a token on loopback too.
    pub requires_token: bool,
    /// A larger body is relayed unread.
    pub limits: Limits,
}

/// Runs a proxy until a signal stops it.
pub fn run(mailboxes: Mailboxes, listener: Listener, options: Options, notes: Notes) -> Result<()> {
    let Options { upstream, mail_in, requires_token, limits } = options;
    let access = Access::new(&mailboxes, requires_token || !listener.is_loopback())?;
    let routes = Routes::new(mailboxes, mail_in, notes.clone());
    let proxy = Arc::new(Proxy { access, routes, upstream, limits, notes: notes.clone() });
    listener.run(limits, &notes, |_| Router::new().fallback(relay::relay).with_state(proxy))
}
