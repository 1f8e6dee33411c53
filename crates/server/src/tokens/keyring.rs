//! A server's copy of the tokens, which is never more than a second old.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use drift_guard_host::Mailboxes;
use tokio::time::{Instant, sleep_until};

use super::record::Token;
use super::table::{TRUSTED_FOR, list};
use crate::http::{Code, Problem, Result, blocking};
use crate::locking::lock;

/// However many unknown tokens come, the store is read no more often.
const BETWEEN_READS: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub(crate) struct Keyring {
    mailboxes: Mailboxes,
    copy: Mutex<Arc<Snapshot>>,
    reading: tokio::sync::Mutex<()>,
}

#[derive(Debug, Default)]
struct Snapshot {
    /// By id. After a failure they are those of the last read that worked.
    tokens: HashMap<String, Arc<Token>>,
    /// When its read began, or when it failed.
    read_at: Option<Instant>,
    failure: Option<Problem>,
}

impl Keyring {
    pub fn new(mailboxes: Mailboxes) -> Self {
        Self { mailboxes, copy: Mutex::default(), reading: Default::default() }
    }

    /// The token that has this text. It fails while the store does.
    pub async fn check(&self, text: &str) -> Result<Arc<Token>> {
        let id = Token::id_in(text).ok_or_else(unknown)?;
        self.with_id(id).await?.filter(|token| token.is(text)).ok_or_else(unknown)
    }

    /// As [`check`](Self::check), by the tokens last read, however old.
    pub fn check_last_known(&self, text: &str) -> Option<Arc<Token>> {
        self.snapshot().tokens.get(Token::id_in(text)?).filter(|token| token.is(text)).cloned()
    }

    /// Fails if the store did, at a read that began no earlier than this call.
    pub async fn check_store(&self) -> Result<()> {
        self.read_since(Instant::now()).await.failure.clone().map_or(Ok(()), Err)
    }

    /// Returns once the token has been revoked. An outage does not count.
    pub async fn revoked(&self, token: &Token) -> Problem {
        while !matches!(self.with_id(token.id()).await, Ok(None)) {
            tokio::time::sleep(TRUSTED_FOR).await;
        }
        unknown()
    }

    async fn with_id(&self, id: &str) -> Result<Option<Arc<Token>>> {
        let (now, mut copy) = (Instant::now(), self.snapshot());
        let is_fresh =
            copy.failure.is_none() && copy.read_at.is_some_and(|at| now < at + TRUSTED_FOR);
        // An unknown token may have been added a moment ago.
        if !is_fresh || !copy.tokens.contains_key(id) {
            copy = self.read_since(now).await;
        }
        copy.failure.clone().map_or_else(|| Ok(copy.tokens.get(id).cloned()), Err)
    }

    fn snapshot(&self) -> Arc<Snapshot> {
        lock(&self.copy).clone()
    }

    /// All who wait share one read.
    async fn read_since(&self, since: Instant) -> Arc<Snapshot> {
        let _alone = self.reading.lock().await;
        let old = self.snapshot();
        if let Some(read_at) = old.read_at {
            if read_at >= since {
                return old;
            }
            sleep_until(read_at + BETWEEN_READS).await;
        }
        let (began, mailboxes) = (Instant::now(), self.mailboxes.clone());
        let new = Arc::new(match blocking(move || Ok(list(&mailboxes)?)).await {
            Ok(tokens) => {
                let tokens = tokens.into_iter().flatten().map(|it| (it.id().into(), it.into()));
                Snapshot { tokens: tokens.collect(), read_at: Some(began), failure: None }
            }
            Err(problem) => {
                let (tokens, read_at) = (old.tokens.clone(), Some(Instant::now()));
                Snapshot { tokens, read_at, failure: Some(problem) }
            }
        });
        *lock(&self.copy) = new.clone();
        new
    }
}

fn unknown() -> Problem {
    let problem =
        "the token is unknown, or has been revoked (make one with `drift-guard token add`)";
    Problem::new(Code::Unauthorized, problem)
}
