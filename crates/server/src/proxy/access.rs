//! Who may take an agent's mail through the proxy.

use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderMap;
use drift_guard_host::{Error, Mailboxes};
use tokio::time::timeout;

use crate::http::{Code, Problem, Result, refuse_other_hosts, refuse_pages};
use crate::tokens::{self, Keyring};

/// `Authorization` carries the model's key.
const TOKEN_HEADER: &str = "x-drift-guard-token";
const STORE_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(super) enum Access {
    Loopback,
    Tokens(Arc<Keyring>),
}

impl Access {
    pub fn new(mailboxes: &Mailboxes, requires_token: bool) -> Result<Self, Error> {
        if !requires_token {
            return Ok(Self::Loopback);
        }
        if tokens::list(mailboxes)?.iter().flatten().all(|token| token.grants.take.is_empty()) {
            return Err(Error::Invalid(format!(
                "a proxy needs tokens unless it listens on loopback, and none may take mail (add one \
                 with `drift-guard token add NAME --take NAME`, and send it as {TOKEN_HEADER})"
            )));
        }
        Ok(Self::Tokens(Keyring::new(mailboxes.clone()).into()))
    }

    pub async fn check(&self, headers: &HeaderMap, agent: &str) -> Result<()> {
        refuse_pages(headers)?;
        let Self::Tokens(keyring) = self else { return refuse_other_hosts(headers) };
        let text = headers.get(TOKEN_HEADER).and_then(|it| it.to_str().ok()).ok_or_else(|| {
            let problem =
                format!("drift-guard's proxy needs a token, in the header {TOKEN_HEADER}");
            Problem::new(Code::Unauthorized, problem)
        })?;
        let token = match timeout(STORE_PATIENCE, keyring.check(text)).await {
            Ok(Ok(token)) => token,
            Ok(Err(refusal)) if refusal.cause.is_none() => return Err(refusal),
            // The agent must go on while the store is down.
            _ => keyring.check_last_known(text).ok_or_else(|| {
                Problem::new(
                    Code::StoreDown,
                    "drift-guard cannot check the token: its store is down",
                )
            })?,
        };
        if !token.grants.may_take(agent) {
            let problem =
                format!("this token may not take the mail of {agent:?} (it needs --take)");
            return Err(Problem::new(Code::Forbidden, problem));
        }
        Ok(())
    }
}
