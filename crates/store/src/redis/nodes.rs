//! Getting a command to the server that holds its key.
//!
//! The client library's cluster connection resends a command unseen when a reply is lost, and
//! connects to every node before its first command. A transaction must know of a resend, and most
//! processes here are short and use one mailbox, so this follows the cluster's redirects itself.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use drift_guard_core::StoreError;
use redis::{Cmd, Connection, ErrorKind, FromRedisValue, RedisError, RedisResult, Value, cmd};

use super::connect::connect;
use crate::failure::pause;
use crate::location::{Address, Server};
use crate::lock;

const MAX_IDLE_PER_NODE: usize = 8;
const MAX_ROUTES: usize = 16_384;
/// A redirect, then loading the script, is the most that a healthy cluster asks for.
const PROMPT_TRIES: usize = 4;

#[derive(Debug, thiserror::Error)]
pub(super) enum CallError {
    /// The command did not run.
    #[error("{0}")]
    Refused(String),
    /// The command may have run, and another try is worthwhile.
    #[error("the connection was lost ({0})")]
    Dropped(RedisError),
    /// The command may have run, or may yet.
    #[error("the server did not answer within {0:?} (check it, or raise the URL's timeout)")]
    Silent(Duration),
}

impl From<CallError> for StoreError {
    fn from(error: CallError) -> Self {
        Self::new(error)
    }
}

pub(super) struct Nodes {
    server: Server,
    links: Mutex<Links>,
}

#[derive(Default)]
struct Links {
    process: u32,
    /// Every node heard of. One that fails goes to the back.
    known: Vec<Address>,
    idle: HashMap<Address, Vec<Connection>>,
    /// Where a redirect has said that a key is.
    routes: HashMap<String, Address>,
}

impl Nodes {
    pub fn new(server: Server) -> Self {
        Self {
            links: Mutex::new(Links { known: server.seeds.clone(), ..Links::default() }),
            server,
        }
    }

    pub fn url(&self) -> &str {
        &self.server.shown
    }

    /// Runs an `EVALSHA` of `source` on the node that holds `key`.
    pub fn run_script<T: FromRedisValue>(
        &self,
        key: &str,
        command: &Cmd,
        source: &str,
    ) -> Result<T, CallError> {
        let began = Instant::now();
        let (mut asked_to_try, mut must_load, mut tries) = (None, false, 0);
        loop {
            let (node, mut connection) = match &asked_to_try {
                Some(node) => (Address::clone(node), self.borrow(node)?),
                None => self.borrow_for(key)?,
            };
            let mut run = || {
                if must_load {
                    cmd("SCRIPT").arg("LOAD").arg(source).exec(&mut connection)?;
                }
                if asked_to_try.is_some() {
                    cmd("ASKING").exec(&mut connection)?;
                }
                command.query(&mut connection)
            };
            let result = run();
            let error = match self.give_back(&node, connection, result)? {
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
                    self.links().route(key, target);
                }
                (Some("TRYAGAIN" | "LOADING" | "CLUSTERDOWN"), _) => asked_to_try = None,
                // A failover made it a replica; its name may lead to the new primary by now.
                (Some("READONLY"), _) if tries == 0 => self.links().distrust(&node),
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

    /// The keys that match `pattern`, on every primary.
    pub fn scan(&self, pattern: &str) -> Result<Vec<Vec<u8>>, CallError> {
        match self.try_scan(pattern) {
            Err(CallError::Dropped(_)) => self.try_scan(pattern),
            other => other,
        }
    }

    fn try_scan(&self, pattern: &str) -> Result<Vec<Vec<u8>>, CallError> {
        let mut keys = Vec::new();
        for node in self.primaries()? {
            let mut cursor = 0;
            loop {
                let mut connection = self.borrow(&node)?;
                let mut scan = cmd("SCAN");
                scan.arg(cursor).arg("MATCH").arg(pattern).arg("COUNT").arg(1000);
                let result = scan.query::<(u64, Vec<Vec<u8>>)>(&mut connection);
                let page =
                    self.give_back(&node, connection, result)?.map_err(|error| refusal(&error))?;
                keys.extend(page.1);
                cursor = page.0;
                if cursor == 0 {
                    break;
                }
            }
        }
        Ok(keys)
    }

    fn primaries(&self) -> Result<BTreeSet<Address>, CallError> {
        let (node, mut connection) = self.borrow_for("")?;
        let result = cmd("CLUSTER").arg("SLOTS").query::<Vec<Vec<Value>>>(&mut connection);
        let ranges = match self.give_back(&node, connection, result)? {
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
        primaries
            .ok_or_else(|| CallError::Refused("the cluster's list of nodes is malformed".into()))
    }

    fn links(&self) -> MutexGuard<'_, Links> {
        let (mut links, process) = (lock(&self.links), std::process::id());
        if links.process != process {
            // After a fork, the parent is still using these sockets.
            links.idle.clear();
            links.process = process;
        }
        links
    }

    /// A connection to the node that held `key`, or else to any that can say where it is now.
    fn borrow_for(&self, key: &str) -> Result<(Address, Connection), CallError> {
        let mut failures = 0;
        loop {
            let (node, choices, idle) = {
                let mut links = self.links();
                let node = links.routes.get(key).unwrap_or(&links.known[0]).clone();
                let idle = links.idle.get_mut(&node).and_then(Vec::pop);
                (node, links.known.len(), idle)
            };
            match idle.map_or_else(|| self.borrow(&node), Ok) {
                Ok(connection) => return Ok((node, connection)),
                Err(error) if failures + 1 >= choices => return Err(error),
                Err(_) => failures += 1,
            }
        }
    }

    fn borrow(&self, node: &Address) -> Result<Connection, CallError> {
        let idle = self.links().idle.get_mut(node).and_then(Vec::pop);
        idle.map_or_else(|| connect(&self.server, node), Ok).map_err(|problem| {
            self.links().distrust(node);
            CallError::Refused(problem)
        })
    }

    /// Keeps the connection if the server answered, with an error or not.
    fn give_back<T>(
        &self,
        node: &Address,
        connection: Connection,
        result: RedisResult<T>,
    ) -> Result<RedisResult<T>, CallError> {
        let mut links = self.links();
        match result {
            Err(error) if error.code().is_none() => {
                links.distrust(node);
                Err(if error.is_timeout() {
                    CallError::Silent(self.server.timeout)
                } else {
                    CallError::Dropped(error)
                })
            }
            answered => {
                let idle = links.idle.entry(node.clone()).or_default();
                if idle.len() < MAX_IDLE_PER_NODE {
                    idle.push(connection);
                }
                Ok(answered)
            }
        }
    }
}

impl Links {
    fn route(&mut self, key: &str, node: Address) {
        if self.routes.len() >= MAX_ROUTES {
            self.routes.clear();
        }
        if !self.known.contains(&node) {
            self.known.push(node.clone());
        }
        self.routes.insert(key.to_owned(), node);
    }

    fn distrust(&mut self, node: &Address) {
        self.idle.remove(node);
        self.routes.retain(|_, to| to != node);
        self.known.sort_by_key(|known| known == node);
    }
}

/// Reads `host:port` as a node gives it. No host means that node's own.
fn redirected(from: &Address, to: &str) -> Option<Address> {
    let (host, port) = to.rsplit_once(':')?;
    let host = if host.is_empty() { &from.host } else { host };
    Some(Address { host: host.to_owned(), port: port.parse().ok()? })
}

fn refusal(error: &RedisError) -> CallError {
    let said =
        format!("{} {}", error.code().unwrap_or_default(), error.detail().unwrap_or_default());
    CallError::Refused(
        if said.contains("NOAUTH") || error.kind() == ErrorKind::AuthenticationFailed {
            "the server wants a password (put :PASSWORD@ before the host in its URL)".into()
        } else if said.contains("OOM ") {
            "the server is out of memory (raise its maxmemory; nothing was changed)".into()
        } else if said.contains("WRONGTYPE") {
            "another program's data is under the mailbox's key (nothing was changed)".into()
        } else {
            format!("the server refused: {}", said.escape_debug())
        },
    )
}
