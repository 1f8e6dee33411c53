//! Mailboxes on a Redis or Valkey server, or a cluster of them.
//!
//! A transaction runs here, on a snapshot, and a script applies its writes if the mailbox is still
//! at that snapshot's version. See `transact.lua`, and `inbox.lua` for a mailbox with many senders.

mod caller;
mod catalog;
mod commit;
mod connect;
mod feed;
mod inboxes;
mod key_names;
mod nodes;
mod pool;
mod salvage;
mod scripts;
mod search;
mod session;
mod tokens;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use catalog::{Catalog, Page};
use drift_guard_core::store::{
    Appended, Conclusion, Feed, Intent, Labelled, Operation, Place, Plain, Reach, Store,
    StoreResult, TokenTable, UNSEEN,
};
use drift_guard_core::{Timestamp, fork};
use inboxes::Inboxes;
use nodes::Nodes;
use session::{Purpose, Session, Start};

use crate::failure::at;
use crate::format::announce_upgrade;
use crate::ledger::{self, Outcome};
use crate::location::Server;
use crate::lock;
use crate::snapshot::Cache;

/// How often a reader of the feed looks for the promises of writers that died.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct Redis {
    nodes: Nodes,
    cache: Cache,
    inboxes: Inboxes,
    swept_at: Mutex<Option<Instant>>,
    reach: Reach,
}

impl Redis {
    pub fn new(server: Server, reach: Reach) -> Self {
        let (cache, inboxes, swept_at) = Default::default();
        Self { nodes: Nodes::new(server), cache, inboxes, swept_at, reach }
    }

    fn run(
        &self,
        mailbox: &str,
        purpose: Purpose<'_>,
        operation: &mut Operation<'_>,
    ) -> StoreResult<Option<Appended>> {
        let intent = if let Purpose::Other(intent) = purpose { intent } else { Intent::Write };
        let mut session = Session::new(&self.nodes, mailbox, purpose, self.inboxes.get(mailbox))?;
        let mut start = session.start(self.cache.take(mailbox))?;
        loop {
            self.inboxes.set(mailbox, session.open_inbox());
            let mut view = match start {
                Start::Run(view) => view,
                Start::Needless => return Ok(None),
                Start::Appended { appended, must_fold } => {
                    if must_fold {
                        self.fold(mailbox);
                    }
                    return Ok(Some(appended));
                }
            };
            let result = ledger::run(&mut session, &mut view, intent, operation);
            // An error of the rules stands only if what they saw was true.
            let outcome = *result.as_ref().unwrap_or(&Outcome::Unchanged);
            if session.conclude(outcome, &view)? {
                if outcome == Outcome::Save && view.had_first_format {
                    self.announce_upgrade_once();
                }
                self.inboxes.set(mailbox, session.open_inbox());
                if let Some(snapshot) = session.into_snapshot(result?, view) {
                    self.cache.put(mailbox, snapshot);
                }
                return Ok(None);
            }
            start = session.start_again()?;
        }
    }

    /// A failure is only logged: the send before it has succeeded, and any later write folds too.
    fn fold(&self, mailbox: &str) {
        let folded = self.run(mailbox, Purpose::Fold, &mut |head, ledger| {
            Ok(head.filter(|_| ledger.has_folded()).map_or(Conclusion::Unchanged, Conclusion::Save))
        });
        if let Err(error) = folded {
            tracing::debug!(target: "drift_guard", mailbox, %error, "the inbox was not emptied");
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

    /// Reads the catalog, once it has what writers that died owe it, and the first release's
    /// mailboxes as far as `search_steps` find them.
    fn list(
        &self,
        search_steps: usize,
        read: impl Fn(Catalog<'_>) -> StoreResult<Page>,
    ) -> StoreResult<Page> {
        let page = read(Catalog(&self.nodes))?;
        let must_fill = search_steps > 0 && !page.is_filled;
        if must_fill {
            search::fill(&self.nodes, search_steps)?;
        } else if page.overdue.is_empty() {
            return Ok(page);
        }
        let mut unreachable = 0;
        for promise in &page.overdue {
            // One node's failure must not stop the readers of all the others, or keep them long.
            if let Err(error) = commit::settle_promise(&self.nodes, promise) {
                tracing::debug!(target: "drift_guard", %error, "a change is not published yet");
                unreachable += 1;
                if unreachable == 2 {
                    break;
                }
            }
        }
        read(Catalog(&self.nodes))
    }

    /// A plain URL can lead to a cluster without this process knowing, so every store looks.
    fn sweep_now_and_then(&self) -> StoreResult<()> {
        let _no_fork = fork::hold();
        let mut swept_at = lock(&self.swept_at);
        if swept_at.is_some_and(|at| at.elapsed() < SWEEP_INTERVAL) {
            return Ok(());
        }
        *swept_at = Some(Instant::now());
        drop(swept_at);
        self.list(0, |catalog| catalog.names_from("", 0)).map(drop)
    }

    fn named<T>(&self, result: StoreResult<T>) -> StoreResult<T> {
        result.map_err(|error| at(self.nodes.url(), error))
    }
}

impl Store for Redis {
    fn transact(
        &self,
        mailbox: &str,
        intent: Intent,
        operation: &mut Operation<'_>,
    ) -> StoreResult<()> {
        self.named(match intent {
            Intent::Salvage => salvage::salvage(&self.nodes, mailbox, operation),
            _ => self.run(mailbox, Purpose::Other(intent), operation).map(drop),
        })
    }

    fn send(
        &self,
        mailbox: &str,
        plain: Option<Plain<'_>>,
        operation: &mut Operation<'_>,
    ) -> StoreResult<Option<Appended>> {
        self.named(self.run(mailbox, Purpose::Send(plain), operation))
    }

    fn is_made(&self) -> StoreResult<bool> {
        self.named(search::finds_any(&self.nodes))
    }

    fn names(&self) -> StoreResult<Vec<String>> {
        self.named(search::all_names(&self.nodes))
    }

    fn names_from(&self, first: &str, limit: usize) -> StoreResult<Vec<String>> {
        // Only a listing from the start must be whole. One step is enough for a small server.
        let steps = if first.is_empty() { usize::MAX } else { 1 };
        let page = self.list(steps, |catalog| catalog.names_from(first, limit));
        Ok(self.named(page)?.names())
    }

    fn labelled(
        &self,
        prefix: &str,
        after: Option<&Labelled>,
        limit: usize,
    ) -> StoreResult<(Vec<Labelled>, Timestamp)> {
        let read = |catalog: Catalog<'_>| catalog.labelled(prefix, after, limit);
        let page =
            self.named(self.list(if UNSEEN.starts_with(prefix) { usize::MAX } else { 0 }, read))?;
        Ok((page.labels(), page.now))
    }

    fn feed(&self, after: Option<Place>, limit: usize, wait: Duration) -> StoreResult<Feed> {
        self.named(self.sweep_now_and_then().and_then(|()| match after {
            Some(place) => feed::after(&self.nodes, place, limit, wait),
            None => feed::end(&self.nodes),
        }))
    }

    fn reach(&self) -> Reach {
        self.reach.clone()
    }

    fn tokens(&self) -> Option<&dyn TokenTable> {
        Some(&self.nodes)
    }
}

impl fmt::Debug for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Redis").field(&self.nodes.url()).finish()
    }
}
