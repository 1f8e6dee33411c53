//! The hash of tokens.

use drift_guard_core::StoreError;
use drift_guard_core::store::{StoreResult, TokenTable};
use redis::{Cmd, FromRedisValue, cmd};

use super::key_names::TOKENS;
use super::nodes::{Nodes, again_if_dropped};
use crate::failure::at;

impl Nodes {
    fn on_tokens<T: FromRedisValue>(&self, command: &Cmd) -> StoreResult<T> {
        again_if_dropped(|| self.run(TOKENS, |connection| command.query(connection)))
            .map_err(|error| at(self.url(), StoreError::from(error)))
    }
}

impl TokenTable for Nodes {
    fn all(&self) -> StoreResult<Vec<(String, Vec<u8>)>> {
        self.on_tokens(cmd("HGETALL").arg(TOKENS))
    }

    fn add(&self, name: &str, record: &[u8]) -> StoreResult<bool> {
        self.on_tokens::<()>(cmd("HSETNX").arg(TOKENS).arg(name).arg(record))?;
        // The answer to a call that was repeated would say that the name was taken.
        let saved: Option<Vec<u8>> = self.on_tokens(cmd("HGET").arg(TOKENS).arg(name))?;
        Ok(saved.as_deref() == Some(record))
    }

    fn remove(&self, name: &str) -> StoreResult<()> {
        self.on_tokens(cmd("HDEL").arg(TOKENS).arg(name))
    }
}
