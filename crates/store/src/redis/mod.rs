//! Mailboxes on a Redis or Valkey server, or a cluster of them.
//!
//! A transaction runs here, on a snapshot, and a script applies its writes if the mailbox is still
//! at that snapshot's version. See `transact.lua`.

mod connect;
mod key_names;
mod nodes;
mod session;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Mutex;

use drift_guard_core::store::{Intent, Operation, Store, StoreResult};
use nodes::Nodes;
use session::Session;

use crate::failure::at;
use crate::format::announce_upgrade;
use crate::ledger::{self, Outcome};
use crate::location::Server;
use crate::lock;
use crate::snapshot::Cache;

pub(crate) struct Redis {
    nodes: Nodes,
    cache: Cache,
}

impl Redis {
    pub fn new(server: Server) -> Self {
        Self { nodes: Nodes::new(server), cache: Cache::default() }
    }

    fn try_transact(
        &self,
        mailbox: &str,
        intent: Intent,
        operation: &mut Operation<'_>,
    ) -> StoreResult<()> {
        let mut session = Session::new(&self.nodes, mailbox)?;
        let mut view = match self.cache.take(mailbox) {
            // A write has to go to the server anyway, and is checked then.
            Some(cached) if intent == Intent::Write && cached.is_recent() => session.assume(cached),
            cached => session.look(cached)?,
        };
        loop {
            let result = ledger::run(&mut session, &mut view, intent, operation);
            // An error of the rules stands only if what they saw was true.
            let outcome = *result.as_ref().unwrap_or(&Outcome::Unchanged);
            if session.conclude(outcome, &view)? {
                if outcome == Outcome::Save && view.had_first_format {
                    self.announce_upgrade_once();
                }
                if let Some(snapshot) = session.into_snapshot(result?, view) {
                    self.cache.put(mailbox, snapshot);
                }
                return Ok(());
            }
            view = session.start_again()?;
        }
    }

    /// Mailboxes are upgraded one by one, and a process may open the store anew for each.
    fn announce_upgrade_once(&self) {
        static ANNOUNCED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
        let is_first = lock(&ANNOUNCED).insert(self.nodes.url().to_owned());
        if is_first {
            announce_upgrade(self.nodes.url());
        }
    }

    fn try_names(&self) -> StoreResult<Vec<String>> {
        let keys = self.nodes.scan(key_names::PATTERN)?;
        let mut names: Vec<String> =
            keys.iter().filter_map(|key| key_names::mailbox(key)).collect();
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }
}

impl Store for Redis {
    fn transact(
        &self,
        mailbox: &str,
        intent: Intent,
        operation: &mut Operation<'_>,
    ) -> StoreResult<()> {
        self.try_transact(mailbox, intent, operation).map_err(|error| at(self.nodes.url(), error))
    }

    fn names(&self) -> StoreResult<Vec<String>> {
        self.try_names().map_err(|error| at(self.nodes.url(), error))
    }
}

impl fmt::Debug for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Redis").field(&self.nodes.url()).finish()
    }
}
