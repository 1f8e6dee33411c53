//! Reading the feed, a capped stream.
//!
//! A place is an item's id. Ids follow the server's clock, so none comes back after a flush or a
//! restore: a reader has missed nothing exactly if the item that it read last is still there.

use std::time::Duration;

use drift_guard_core::store::{Change, Feed, Place, StoreResult};
use drift_guard_core::{Seq, Timestamp, fork};
use redis::{Cmd, FromRedisValue, Value, cmd};

use super::key_names::FEED;
use super::nodes::{Nodes, again_if_dropped};
use super::scripts::FEED_KEPT;
use crate::ledger;

/// The end of a feed that has no items. Unlike `START`, it can be missed.
const EMPTY: Place = Place(0, 1);

pub(super) fn end(nodes: &Nodes) -> StoreResult<Feed> {
    let last = items(ask(nodes, cmd("XREVRANGE").arg(FEED).arg(&["+", "-", "COUNT", "1"]))?);
    Ok(Feed { changes: Vec::new(), end: last.first().map_or(EMPTY, |it| it.place), missed: false })
}

pub(super) fn after(
    nodes: &Nodes,
    place: Place,
    limit: usize,
    wait: Duration,
) -> StoreResult<Feed> {
    let is_item = ![Place::START, EMPTY].contains(&place);
    let from_place = range(place, limit.saturating_add(1));
    let mut changes = items(ask(nodes, &from_place)?);
    if !wait.is_zero() && changes.iter().map(|it| it.place).eq(is_item.then_some(place)) {
        changes = items(block_then(nodes, place, wait, &from_place)?);
    }
    let (mut end, mut missed) = (if is_item { place } else { EMPTY }, false);
    if !is_item {
        missed = place == EMPTY
            && !changes.is_empty()
            && ask::<usize>(nodes, cmd("XLEN").arg(FEED))? >= FEED_KEPT;
    } else if changes.first().is_some_and(|first| first.place == place) {
        changes.remove(0);
    } else {
        changes = items(ask(nodes, &range(Place::START, limit))?);
        (end, missed) = (EMPTY, true);
    }
    changes.truncate(limit);
    Ok(Feed { end: changes.last().map_or(end, |last| last.place), changes, missed })
}

fn range(Place(time, count): Place, limit: usize) -> Cmd {
    let mut range = cmd("XRANGE");
    range.arg(FEED).arg(format!("{time}-{count}")).arg("+");
    range.arg("COUNT").arg(limit.clamp(1, FEED_KEPT));
    range
}

fn ask<T: FromRedisValue>(nodes: &Nodes, command: &Cmd) -> StoreResult<T> {
    let _no_fork = fork::hold();
    Ok(again_if_dropped(|| nodes.run(FEED, |connection| command.query(connection)))?)
}

/// Waits for an item after `place`, and answers `then`. The two go together, which saves a waiter
/// a round trip: `XREAD` alone would not show that the feed was flushed while it waited.
fn block_then(nodes: &Nodes, place: Place, wait: Duration, then: &Cmd) -> StoreResult<Value> {
    let wait = wait.clamp(Duration::from_millis(1), Duration::from_secs(3600));
    let mut block = cmd("XREAD");
    block.arg(&["COUNT", "1", "BLOCK"]).arg(wait.as_millis() as u64);
    block.arg("STREAMS").arg(FEED).arg(format!("{}-{}", place.0, place.1));
    let both = [block.get_packed_command(), then.get_packed_command()].concat();
    let mut no_fork = Some(fork::hold());
    let answer = again_if_dropped(|| {
        nodes.run(FEED, |connection| {
            no_fork = None;
            let mut talk = || {
                connection.set_read_timeout(Some(wait + nodes.timeout()))?;
                connection.send_packed_command(&both)?;
                let (blocked, answer) = (connection.recv_response()?, connection.recv_response()?);
                connection.set_read_timeout(Some(nodes.timeout()))?;
                blocked.extract_error().map(|_| answer.extract_error().ok())
            };
            let answer = talk();
            no_fork = Some(fork::hold());
            answer
        })
    })?;
    // While the feed's slot moves, only the first command is let through.
    answer.map_or_else(|| ask(nodes, then), Ok)
}

fn items(reply: Value) -> Vec<Change> {
    reply.as_sequence().unwrap_or_default().iter().filter_map(item).collect()
}

fn item(entry: &Value) -> Option<Change> {
    let [id, fields] = entry.as_sequence()? else { return None };
    let id = String::from_redis_value_ref(id).ok()?;
    let (time, count) = id.split_once('-')?;
    let place = Place(time.parse().ok()?, count.parse().ok()?);
    let fields = Vec::<Vec<u8>>::from_redis_value_ref(fields).ok()?;
    let field = |name: &str| {
        let found = fields.as_chunks().0.iter().find(|[key, _]| key == name.as_bytes());
        found.map_or(&[][..], |[_, value]| value)
    };
    let number = |name| str::from_utf8(field(name)).ok()?.parse().ok();
    let mailbox = String::from_utf8_lossy(field("mailbox")).into_owned();
    let mut change = ledger::change(place, mailbox, field("news"));
    // The news of an append was written before it had these.
    if let (Some(seq), Some(at), [event]) =
        (number("number"), number("at"), &mut *change.news.events)
    {
        (event.seq, event.at) = (Seq(seq), Timestamp::from_millis(at));
    }
    Some(change)
}
