//! A few connections to each node, and the queue for them.

use std::collections::{HashMap, VecDeque};
use std::sync::{Mutex, MutexGuard};
use std::thread::{self, Thread};
use std::time::Instant;

use drift_guard_core::store::StoreResult;
use drift_guard_core::{StoreError, StoreErrorKind};
use redis::Connection;

use super::connect::connect;
use crate::location::{Address, Server};
use crate::lock;

const MAX_PER_NODE: usize = 8;

#[derive(Default)]
pub(super) struct Pools(Mutex<OfProcess>);

#[derive(Default)]
struct OfProcess {
    process: u32,
    nodes: HashMap<Address, Pool>,
}

#[derive(Default)]
struct Pool {
    idle: Vec<Connection>,
    /// How many are in use, or being opened.
    lent: usize,
    queue: VecDeque<Thread>,
    answered_at: Option<Instant>,
}

/// A connection in use. Dropping it closes the connection.
pub(super) struct Lease<'a> {
    pub connection: Connection,
    seat: Seat<'a>,
}

/// The right to one of a node's connections.
struct Seat<'a> {
    pools: &'a Pools,
    node: Address,
}

impl Pools {
    /// Waits its turn for as long as the node answers others.
    pub fn borrow(&self, server: &Server, node: &Address) -> StoreResult<Lease<'_>> {
        let (me, began) = (thread::current(), Instant::now());
        let mut pools = self.lock();
        pools.of(node).queue.push_back(me.clone());
        let idle = loop {
            let pool = pools.of(node);
            let is_served = pool.lent < MAX_PER_NODE && pool.queue[0].id() == me.id();
            let silence = pool.answered_at.map_or(began, |at| at.max(began)).elapsed();
            if is_served || silence >= server.timeout {
                pool.queue.retain(|waiter| waiter.id() != me.id());
                pool.lent += usize::from(is_served);
                pool.call_next();
                break is_served.then(|| pool.idle.pop());
            }
            drop(pools);
            thread::park_timeout(server.timeout - silence);
            pools = self.lock();
        };
        drop(pools);
        let idle = idle.ok_or_else(|| {
            let advice = "check it, or raise the URL's timeout";
            StoreError::new(format!("{node} did not answer within {:?} ({advice})", server.timeout))
                .with_kind(StoreErrorKind::Down)
        })?;
        let seat = Seat { pools: self, node: node.clone() };
        Ok(Lease { connection: idle.map_or_else(|| connect(server, node), Ok)?, seat })
    }

    pub fn close_idle(&self, node: &Address) {
        self.lock().of(node).idle.clear();
    }

    fn lock(&self) -> MutexGuard<'_, OfProcess> {
        let (mut pools, process) = (lock(&self.0), std::process::id());
        if pools.process != process {
            // After a fork, the parent is still using these sockets.
            *pools = OfProcess { process, nodes: HashMap::new() };
        }
        pools
    }
}

impl OfProcess {
    fn of(&mut self, node: &Address) -> &mut Pool {
        self.nodes.entry(node.clone()).or_default()
    }
}

impl Pool {
    fn call_next(&self) {
        if let Some(next) = self.queue.front().filter(|_| self.lent < MAX_PER_NODE) {
            next.unpark();
        }
    }
}

impl Lease<'_> {
    pub fn node(&self) -> &Address {
        &self.seat.node
    }

    pub fn give_back(self) {
        let Self { connection, seat } = self;
        let mut pools = seat.pools.lock();
        let pool = pools.of(&seat.node);
        pool.idle.push(connection);
        pool.answered_at = Some(Instant::now());
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        let mut pools = self.pools.lock();
        let pool = pools.of(&self.node);
        pool.lent = pool.lent.saturating_sub(1);
        pool.call_next();
    }
}
