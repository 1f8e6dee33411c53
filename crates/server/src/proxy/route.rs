//! What the proxy keeps for one agent between its requests.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use drift_guard_adapters::Delivery;
use drift_guard_adapters::proxy::{MailIn, MainConversation};
use drift_guard_core::{Glance, Mailbox, Proxied};
use drift_guard_host::Mailboxes;
use lru::LruCache;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::http::Result;
use crate::locking::lock;
use crate::notes::Notes;

/// Past these, the least used is read from the store again when it is next needed.
const MAX_ROUTES: NonZeroUsize = NonZeroUsize::new(4096).unwrap();
const MAX_CONVERSATIONS: NonZeroUsize = NonZeroUsize::new(8).unwrap();

#[derive(Debug)]
pub(super) struct Routes {
    mailboxes: Mailboxes,
    mail_in: MailIn,
    notes: Notes,
    known: Mutex<LruCache<String, Arc<Route>>>,
}

impl Routes {
    pub fn new(mailboxes: Mailboxes, mail_in: MailIn, notes: Notes) -> Self {
        Self { mailboxes, mail_in, notes, known: Mutex::new(LruCache::new(MAX_ROUTES)) }
    }

    pub fn get(&self, agent: &str) -> Result<Arc<Route>> {
        let mut known = lock(&self.known);
        let route = known.try_get_or_insert_ref(agent, || {
            self.mailboxes.get(agent).map(|mailbox| {
                Arc::new(Route {
                    mailbox,
                    mail_in: self.mail_in,
                    notes: self.notes.clone(),
                    main: Mutex::default(),
                    conversations: Mutex::new(LruCache::new(MAX_CONVERSATIONS)),
                    lending: Arc::new(Semaphore::new(1)),
                    overdue_calls: AtomicUsize::new(0),
                })
            })
        });
        Ok(route?.clone())
    }
}

#[derive(Debug)]
pub(super) struct Route {
    /// One handle for all requests, so that the store hears of each answer before the next take.
    pub mailbox: Mailbox,
    pub mail_in: MailIn,
    notes: Notes,
    /// As it is, and as it was last saved.
    main: Mutex<Option<[MainConversation; 2]>>,
    conversations: Mutex<LruCache<String, Delivery>>,
    /// Held by the request that has the mail. Another of the same conversation would take it away.
    pub lending: Arc<Semaphore>,
    overdue_calls: AtomicUsize,
}

impl Route {
    /// Goes on from what an earlier proxy saved, unless this one has learnt something itself.
    pub fn resume(&self, glance: &Glance) {
        let saved = glance.main_conversation.as_deref();
        let read = || [saved.and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default(); 2];
        lock(&self.main).get_or_insert_with(read);
    }

    pub fn has_seen_a_model_request(&self) -> bool {
        lock(&self.main).is_some()
    }

    /// Also returns what to save, if that has changed.
    pub fn with_main<T>(
        &self,
        work: impl FnOnce(&mut MainConversation) -> T,
    ) -> (T, Option<String>) {
        let mut both = lock(&self.main);
        let [main, saved] = both.get_or_insert_default();
        let result = work(main);
        if !main.differs_from(saved) {
            return (result, None);
        }
        *saved = *main;
        (result, serde_json::to_string(main).ok())
    }

    /// For one request.
    pub fn delivery(&self, conversation: &str) -> Delivery {
        let new = || Delivery::new(self.mailbox.clone()).conversation(conversation);
        lock(&self.conversations).get_or_insert_ref(conversation, new).another()
    }

    /// Runs calls to the store, unless that hangs. Then the result goes to `too_late`, and no more are
    /// tried until it has come.
    pub async fn within<T: Send + 'static>(
        self: &Arc<Self>,
        patience: Duration,
        calls: impl FnOnce(&Arc<Self>) -> T + Send + 'static,
        too_late: fn(T),
    ) -> Option<T> {
        if self.overdue_calls.load(Ordering::Relaxed) > 0 {
            return None;
        }
        let route = self.clone();
        let mut task = spawn_blocking(move || calls(&route));
        if let Ok(done) = timeout(patience, &mut task).await {
            return done.ok();
        }
        self.store_failed("the store does not answer");
        self.overdue_calls.fetch_add(1, Ordering::Relaxed);
        let route = self.clone();
        tokio::spawn(async move {
            task.await.into_iter().for_each(too_late);
            route.overdue_calls.fetch_sub(1, Ordering::Relaxed);
        });
        None
    }

    /// Tells the mailbox, and waits for that.
    pub fn note(&self, seen: &Proxied) {
        if *seen != Proxied::default()
            && let Err(error) = self.mailbox.note_proxied(seen)
        {
            self.store_failed(error);
        }
    }

    /// Tells the mailbox, while the request goes on.
    pub fn note_soon(self: &Arc<Self>, seen: Proxied) {
        if seen != Proxied::default() && self.overdue_calls.load(Ordering::Relaxed) == 0 {
            let route = self.clone();
            spawn_blocking(move || route.note(&seen));
        }
    }

    pub fn store_failed(&self, cause: impl std::fmt::Display) {
        let agent = self.mailbox.name();
        self.notes
            .say(format_args!("requests of {agent:?} go through, and its mail waits: {cause}"));
    }
}
