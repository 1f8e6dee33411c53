//! A throwaway store of any kind.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use drift_guard_core::{Error, Mailbox, MailboxBuilder, Message, Policy, StoreErrorKind};
use drift_guard_store::Store;
#[cfg(feature = "postgres-tests")]
use drift_guard_testkit::PostgresServer;
#[cfg(feature = "redis-tests")]
use drift_guard_testkit::RedisServer;
use tempfile::TempDir;

pub struct Place {
    pub url: String,
    pub directory: TempDir,
    #[cfg(feature = "redis-tests")]
    pub server: Option<RedisServer>,
    #[cfg(feature = "postgres-tests")]
    pub postgres: Option<PostgresServer>,
}

impl Place {
    pub fn sqlite() -> Self {
        let directory = tempfile::tempdir().unwrap();
        Self {
            url: format!("sqlite://{}/mail.db?timeout=60s", directory.path().display()),
            directory,
            #[cfg(feature = "redis-tests")]
            server: None,
            #[cfg(feature = "postgres-tests")]
            postgres: None,
        }
    }

    #[cfg(feature = "redis-tests")]
    pub fn redis() -> Self {
        Self::on(RedisServer::start(&[]))
    }

    #[cfg(feature = "redis-tests")]
    pub fn on(server: RedisServer) -> Self {
        Self { url: server.url(), server: Some(server), ..Self::sqlite() }
    }

    #[cfg(feature = "postgres-tests")]
    pub fn postgres() -> Self {
        let server = PostgresServer::start(&[]);
        Self { url: server.url(), postgres: Some(server), ..Self::sqlite() }
    }

    /// Kills its server, if it has one, and starts it again.
    pub fn restart(&mut self) {
        #[cfg(feature = "redis-tests")]
        self.server.iter_mut().for_each(RedisServer::restart);
        #[cfg(feature = "postgres-tests")]
        self.postgres.iter_mut().for_each(PostgresServer::restart);
    }

    /// The SQLite file.
    pub fn path(&self) -> PathBuf {
        self.directory.path().join("mail.db")
    }

    /// Shares nothing with earlier builders, as if it were in another process.
    pub fn builder(&self) -> MailboxBuilder {
        builder(&self.url)
    }

    pub fn mailbox(&self) -> Mailbox {
        mailbox(&self.url)
    }

    pub fn mailbox_with(&self, policy: Policy) -> Mailbox {
        self.builder().policy(policy).open("coder").unwrap()
    }
}

/// A store with its own cache and connections: `open` shares one only for the very same text.
pub fn store(url: &str) -> Arc<dyn Store> {
    static OPENED: AtomicUsize = AtomicUsize::new(1);
    let padding = " ".repeat(OPENED.fetch_add(1, Ordering::Relaxed));
    drift_guard_store::open(format!("{url}{padding}")).unwrap()
}

pub fn builder(url: &str) -> MailboxBuilder {
    Mailbox::builder().store(store(url))
}

pub fn mailbox(url: &str) -> Mailbox {
    builder(url).open("coder").unwrap()
}

pub fn roomy() -> Policy {
    Policy::default().with_max_messages(1_000_000).with_max_bytes(1 << 30)
}

pub fn note(text: impl ToString) -> Message {
    Message::new("pm", text.to_string())
}

pub fn pending_texts(mailbox: &Mailbox) -> Vec<String> {
    mailbox.peek(usize::MAX).unwrap().iter().map(|entry| entry.message.text().to_owned()).collect()
}

/// Checks that the store failed and said `words`, and returns all that it said.
#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(result: Result<T, Error>, words: &str) -> String {
    match result {
        Err(Error::Store(error)) if error.to_string().contains(words) => {
            format!("{error} {error:?}")
        }
        other => panic!("expected a store error with {words:?}, got {other:?}"),
    }
}

/// Checks that the store failed in this way and said `words`, and returns all that it said.
#[track_caller]
pub fn assert_kind<T: std::fmt::Debug>(
    result: Result<T, Error>,
    kind: StoreErrorKind,
    words: &str,
) -> String {
    assert!(matches!(&result, Err(Error::Store(error)) if error.kind() == kind), "{result:?}");
    assert_fails(result, words)
}

#[track_caller]
pub fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Makes a test for each store of each function that takes a [`Place`]. Postgres never had
/// format 1, so the tests of that come after `@not_on_postgres`.
macro_rules! on_every_store {
    ($($test:ident,)+ $(@not_on_postgres $($old:ident,)+)?) => {
        mod sqlite {
            $(#[test] fn $test() { super::$test(&super::Place::sqlite()) })+
            $($(#[test] fn $old() { super::$old(&super::Place::sqlite()) })+)?
        }
        #[cfg(feature = "redis-tests")]
        mod redis {
            $(#[test] fn $test() { super::$test(&super::Place::redis()) })+
            $($(#[test] fn $old() { super::$old(&super::Place::redis()) })+)?
        }
        #[cfg(feature = "postgres-tests")]
        mod postgres {
            $(#[test] fn $test() { super::$test(&super::Place::postgres()) })+
        }
    };
}
pub(crate) use on_every_store;
