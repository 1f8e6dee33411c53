//! The two scripts that run on the server.

use std::sync::LazyLock;

use redis::Cmd;

use crate::ledger::FEED_LENGTH;

/// One more than is promised: a reader knows that it has missed nothing while the item that it
/// read last is still there.
pub(super) const FEED_KEPT: usize = FEED_LENGTH + 1;

pub(super) static TRANSACT: LazyLock<Script> =
    LazyLock::new(|| Script::new(&[include_str!("inbox.lua"), include_str!("transact.lua")]));
pub(super) static CATALOG: LazyLock<Script> =
    LazyLock::new(|| Script::new(&[include_str!("catalog_calls.lua")]));

pub(super) struct Script {
    pub source: String,
    hash: String,
}

impl Script {
    fn new(parts: &[&str]) -> Self {
        let shared = include_str!("catalog.lua");
        let source = format!("local FEED_KEPT = {FEED_KEPT}\n{shared}{}", parts.concat());
        Self { hash: redis::Script::new(&source).get_hash().to_owned(), source }
    }

    /// A call of it, which lacks only its arguments.
    pub fn command(&self, keys: &[&str]) -> Cmd {
        let mut command = Cmd::with_capacity(32, 1536);
        command.arg("EVALSHA").arg(&self.hash).arg(keys.len()).arg(keys);
        command
    }
}
