//! Getting a command to the server that holds its key.
//!
//! The client library's cluster connection resends a command unseen when a reply is lost, and
//! connects to every node before its first command. A transaction must know of a resend, and most
//! processes here are short and use one mailbox, so this follows the cluster's redirects itself.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use drift_guard_core::{StoreError, StoreErrorKind};
use redis::{Cmd, Connection, ErrorKind, FromRedisValue, RedisError, RedisResult, Value, cmd};

use super::pool::{Lease, Pools};
use super::scripts::Script;
use crate::failure::pause;
use crate::location::{Address, Server};
use crate::lock;

const MAX_ROUTES: usize = 16_384;
/// Some milliseconds of the server's time.
const KEYS_A_SCAN: usize = 5000;
/// A redirect, then loading the script, is the most that a healthy cluster asks for.
const PROMPT_TRIES: usize = 4;

#[derive(Debug, thiserror::Error)]
pub(super) enum CallError {
    /// The command did not run.
    #[error("{0}")]
    Refused(StoreError),
    /// The command did not run, since the server turned out to be a cluster's.
    #[error("the server keeps a mailbox's keys in different slots")]
    CrossSlot,
    /// The command may have run, and another try is worthwhile.
    #[error("the connection was lost ({0})")]
    Dropped(RedisError),
    /// The command may have run, or may yet.
    #[error("the server did not answer within {0:?} (check it, or raise the URL's timeout)")]
    Silent(Duration),
}

/// For a call that changes no mailbox, even if it has run.
impl From<CallError> for StoreError {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Refused(error) => error,
            CallError::CrossSlot => Self::new(error),
            _ => Self::new(error).with_kind(StoreErrorKind::Down),
        }
    }
}

/// For a call that is harmless to repeat. An idle connection may have been closed long ago.
pub(super) fn again_if_dropped<T>(
    mut call: impl FnMut() -> Result<T, CallError>,
) -> Result<T, CallError> {
    match call() {
        Err(CallError::Dropped(_)) => call(),
        other => other,
    }
}

pub(super) struct Nodes {
    server: Server,
    /// A plain URL can also lead to a cluster, which says so at the first write.
    is_cluster: AtomicBool,
    pools: Pools,
    map: Mutex<Map>,
}

struct Map {
    /// Every node heard of. One that fails goes to the back.
    known: Vec<Address>,
    /// Where a redirect has said that a key is.
    routes: HashMap<String, Address>,
}

impl Nodes {
    pub fn new(server: Server) -> Self {
        Self {
            is_cluster: AtomicBool::new(server.is_cluster),
            pools: Pools::default(),
            map: Mutex::new(Map { known: server.seeds.clone(), routes: HashMap::new() }),
            server,
        }
    }

    pub fn url(&self) -> &str {
        &self.server.shown
    }

    pub fn timeout(&self) -> Duration {
        self.server.timeout
    }

    pub fn is_cluster(&self) -> bool {
        self.is_cluster.load(Ordering::Relaxed)
    }

    /// Runs a call of `script` on the node that holds `key`.
    pub fn run_script<T: FromRedisValue>(
        &self,
        key: &str,
        command: &Cmd,
        script: &Script,
    ) -> Result<T, CallError> {
        self.follow(key, Some(script), |connection| command.query(connection))
    }

    /// Runs `talk`, which sends a command about `key`, on the node that holds that key.
    pub fn run<T>(
        &self,
        key: &str,
        talk: impl FnMut(&mut Connection) -> RedisResult<T>,
    ) -> Result<T, CallError> {
        self.follow(key, None, talk)
    }

    fn follow<T>(
        &self,
        key: &str,
        script: Option<&Script>,
        mut talk: impl FnMut(&mut Connection) -> RedisResult<T>,
    ) -> Result<T, CallError> {
        let began = Instant::now();
        let (mut asked_to_try, mut must_load, mut tries) = (None, false, 0);
        loop {
            let lease = match &asked_to_try {
                Some(node) => self.borrow(node)?,
                None => self.borrow_for(key)?,
            };
            let node = lease.node().clone();
            let answer = self.converse(lease, |connection| {
                if let Some(script) = script.filter(|_| must_load) {
                    cmd("SCRIPT").arg("LOAD").arg(&script.source).exec(connection)?;
                }
                if asked_to_try.is_some() {
                    cmd("ASKING").exec(connection)?;
                }
                talk(connection)
            });
            let error = match answer? {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            must_load = error.code() == Some("NOSCRIPT");
            let target = error.redirect_node().and_then(|(to, _)| redirected(&node, to));
            match (error.code(), target) {
                (Some("NOSCRIPT"), _) => {}
                (Some("ASK"), Some(target)) => asked_to_try = Some(target),
                (Some("MOVED"), Some(target)) => {
                    asked_to_try = None;
                    lock(&self.map).route(key, target);
                }
                (Some("TRYAGAIN" | "LOADING" | "CLUSTERDOWN"), _) => asked_to_try = None,
                // A failover made it a replica; its name may lead to the new primary by now.
                (Some("READONLY"), _) if tries == 0 => self.distrust(&node),
                // Some proxies put the word after ERR.
                _ if words_of(&error).contains("CROSSSLOT") => {
                    self.is_cluster.store(true, Ordering::Relaxed);
                    return Err(CallError::CrossSlot);
                }
                _ => return Err(refusal(&error)),
            }
            tries += 1;
            if tries >= PROMPT_TRIES {
                if began.elapsed() >= self.server.timeout {
                    return Err(refusal(&error));
                }
                pause(began.elapsed());
            }
        }
    }

    /// One step of a `SCAN` of `node`: the next cursor, and the keys that match `pattern`.
    pub fn scan(
        &self,
        node: &Address,
        cursor: u64,
        pattern: &str,
    ) -> Result<(u64, Vec<Vec<u8>>), CallError> {
        let mut scan = cmd("SCAN");
        scan.arg(cursor).arg("MATCH").arg(pattern).arg("COUNT").arg(KEYS_A_SCAN);
        let page = self.converse(self.borrow(node)?, |connection| scan.query(connection))?;
        page.map_err(|error| refusal(&error))
    }

    pub fn primaries(&self) -> Result<BTreeSet<Address>, CallError> {
        let lease = self.borrow_for("")?;
        let node = lease.node().clone();
        let slots = |connection: &mut Connection| cmd("CLUSTER").arg("SLOTS").query(connection);
        let ranges: Vec<Vec<Value>> = match self.converse(lease, slots)? {
            Ok(ranges) => ranges,
            Err(error) if self.server.is_cluster => return Err(refusal(&error)),
            Err(_) => return Ok(BTreeSet::from([node])),
        };
        // Each range is its first slot, its last, then its primary's host and port.
        let primary = |range: &Vec<Value>| {
            let [host, port, ..] = range.get(2)?.as_sequence()? else { return None };
            let host = Option::<String>::from_redis_value_ref(host).ok()?.unwrap_or_default();
            redirected(&node, &format!("{host}:{}", u16::from_redis_value_ref(port).ok()?))
        };
        let primaries: Option<_> = ranges.iter().map(primary).collect();
        let malformed = || StoreError::new("the cluster's list of nodes is malformed");
        primaries.ok_or_else(|| CallError::Refused(malformed()))
    }

    /// A connection to the node that held `key`, or else to any that can say where it is now.
    fn borrow_for(&self, key: &str) -> Result<Lease<'_>, CallError> {
        let mut failures = 0;
        loop {
            let (node, choices) = {
                let map = lock(&self.map);
                (map.routes.get(key).unwrap_or(&map.known[0]).clone(), map.known.len())
            };
            match self.borrow(&node) {
                Err(_) if failures + 1 < choices => failures += 1,
                last => return last,
            }
        }
    }

    fn borrow(&self, node: &Address) -> Result<Lease<'_>, CallError> {
        self.pools.borrow(&self.server, node).map_err(|error| {
            self.distrust(node);
            CallError::Refused(error)
        })
    }

    /// Keeps the connection if the server answered, with an error or not.
    fn converse<T>(
        &self,
        mut lease: Lease<'_>,
        talk: impl FnOnce(&mut Connection) -> RedisResult<T>,
    ) -> Result<RedisResult<T>, CallError> {
        match talk(&mut lease.connection) {
            Err(error) if error.code().is_none() => {
                self.distrust(lease.node());
                Err(if error.is_timeout() {
                    CallError::Silent(self.server.timeout)
                } else {
                    CallError::Dropped(error)
                })
            }
            answered => {
                lease.give_back();
                Ok(answered)
            }
        }
    }

    fn distrust(&self, node: &Address) {
        self.pools.close_idle(node);
        let mut map = lock(&self.map);
        map.routes.retain(|_, to| to != node);
        map.known.sort_by_key(|known| known == node);
    }
}

impl Map {
    fn route(&mut self, key: &str, node: Address) {
        if self.routes.len() >= MAX_ROUTES {
            self.routes.clear();
        }
        if !self.known.contains(&node) {
            self.known.push(node.clone());
        }
        self.routes.insert(key.to_owned(), node);
    }
}

/// Reads `host:port` as a node gives it. No host means that node's own.
fn redirected(from: &Address, to: &str) -> Option<Address> {
    let (host, port) = to.rsplit_once(':')?;
    let host = if host.is_empty() { &from.host } else { host };
    Some(Address { host: host.to_owned(), port: port.parse().ok()? })
}

fn words_of(error: &RedisError) -> String {
    format!("{} {}", error.code().unwrap_or_default(), error.detail().unwrap_or_default())
}

fn refusal(error: &RedisError) -> CallError {
    let said = words_of(error);
    // Before a login, the server does not even read a command that is long.
    let lacks_login = said.contains("NOAUTH") || said.contains("error: unauthenticated");
    let problem = if lacks_login || error.kind() == ErrorKind::AuthenticationFailed {
        "the server wants a password (put :PASSWORD@ before the host in its URL)".into()
    } else if said.contains("OOM ") {
        "the server is out of memory (raise its maxmemory; nothing was changed)".into()
    } else if said.contains("WRONGTYPE") {
        "another program's data is under one of the store's keys (nothing was changed)".into()
    } else if said.starts_with("ERR unknown command") {
        // Its words would go on to quote the arguments.
        "the server lacks a command that the store needs (if it is a sentinel: Sentinel is not \
         supported, so give a name or a proxy that leads to the current primary)"
            .into()
    } else {
        format!("the server refused: {}", said.escape_debug())
    };
    let kind = match error.code().unwrap_or_default() {
        "LOADING" | "CLUSTERDOWN" | "MASTERDOWN" | "READONLY" | "NOREPLICAS" | "UNBLOCKED" => {
            StoreErrorKind::Down
        }
        "BUSY" | "TRYAGAIN" | "MOVED" | "ASK" => StoreErrorKind::Busy,
        _ if said.contains("max number of clients") => StoreErrorKind::Busy,
        _ => StoreErrorKind::Other,
    };
    CallError::Refused(StoreError::new(problem).with_kind(kind))
}
