//! The store-wide list of names and labels. See `catalog.lua` and `catalog_calls.lua`.

use drift_guard_core::Timestamp;
use drift_guard_core::store::{Labelled, StoreResult};
use redis::{FromRedisValue, ToRedisArgs};

use super::key_names::{CATALOG, FEED};
use super::nodes::{Nodes, again_if_dropped};
use super::scripts;
use crate::ledger::{Outcome, View};

const ERASED: u8 = b'e';

/// Some of the catalog's members.
pub(super) struct Page {
    pub now: Timestamp,
    /// Without the byte that says what they are.
    members: Vec<String>,
    /// Promises whose makers may have died.
    pub overdue: Vec<Vec<u8>>,
    /// Whether the mailboxes of the first format have been looked for.
    pub is_filled: bool,
}

impl Page {
    pub fn names(&self) -> Vec<String> {
        self.pairs().map(|(name, _)| name.to_owned()).collect()
    }

    pub fn labels(&self) -> Vec<Labelled> {
        let labelled =
            |(label, name): (&str, &str)| Labelled { label: label.into(), mailbox: name.into() };
        self.pairs().map(labelled).collect()
    }

    fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.members.iter().filter_map(|member| member.split_once('\0'))
    }
}

/// On a cluster, a change that a transaction announced before it tried to commit.
pub(super) struct Promise<'a> {
    pub mailbox: &'a str,
    pub id: &'a [u8],
    /// By the clock of the mailbox's node, which refuses the commit after it.
    pub deadline: Timestamp,
    pub erases: bool,
}

impl<'a> Promise<'a> {
    pub fn read(member: &'a [u8]) -> Option<Self> {
        let (mailbox, rest) = member.split_at(member.iter().position(|&byte| byte == 0)?);
        let (fields, change) = rest[1..].split_at_checked(24)?;
        let [id, _made_at, deadline] = fields.as_chunks::<8>().0 else { return None };
        Some(Self {
            mailbox: str::from_utf8(mailbox.get(1..)?).ok()?,
            id,
            deadline: Timestamp::from_millis(f64::from_be_bytes(*deadline) as u64),
            erases: change.first() == Some(&ERASED),
        })
    }
}

/// What a run that is saved, or erases, does to the catalog and the feed.
pub(super) fn change(outcome: Outcome, is_new: bool, view: &View) -> Vec<u8> {
    let mut change = vec![match &view.labels {
        _ if outcome == Outcome::Erase => ERASED,
        _ if is_new => b'm',
        Some(_) => b'l',
        None => b's',
    }];
    view.labels.iter().flatten().for_each(|label| change.extend(label.bytes().chain(*b"\n")));
    change.push(0);
    change.extend(view.news.iter().flatten());
    change
}

pub(super) struct Catalog<'a>(pub &'a Nodes);

impl Catalog<'_> {
    pub fn names_from(&self, first: &str, limit: usize) -> StoreResult<Page> {
        // A name's member goes on with a NUL.
        let first = first.split_once('\0').map_or(first.into(), |(name, _)| format!("{name}\x01"));
        self.list(format!("[n{first}").as_bytes(), b"(o", limit)
    }

    pub fn labelled(
        &self,
        prefix: &str,
        after: Option<&Labelled>,
        limit: usize,
    ) -> StoreResult<Page> {
        let low = match after.filter(|after| *after.label >= *prefix) {
            Some(Labelled { label, mailbox }) => format!("(l{label}\0{mailbox}"),
            None => format!("[l{prefix}"),
        };
        self.list(low.as_bytes(), &[b"(l", prefix.as_bytes(), b"\xff"].concat(), limit)
    }

    /// What [`searched`](Self::searched) was last told.
    pub fn progress(&self) -> StoreResult<Option<String>> {
        Ok(self.list(b"[c", b"(d", 1)?.members.pop())
    }

    fn list(&self, low: &[u8], high: &[u8], limit: usize) -> StoreResult<Page> {
        let limit = limit.min(i32::MAX as usize);
        let (now, members, overdue, is_filled): (u64, Vec<Vec<u8>>, _, _) =
            self.call("list", (low, high, limit))?;
        let text = |member: &Vec<u8>| String::from_utf8_lossy(&member[1..]).into_owned();
        let members = members.iter().map(text).collect();
        Ok(Page { now: Timestamp::from_millis(now), members, overdue, is_filled })
    }

    /// Also publishes the promise of the transaction that made version `seen`, if it is still there.
    pub fn promise(&self, promise: &Promise<'_>, seen: &[u8], change: &[u8]) -> StoreResult<()> {
        self.call(
            "promise",
            (promise.mailbox, promise.id, seen, promise.deadline.as_millis(), change),
        )
    }

    pub fn publish(&self, mailbox: &str, id: &[u8]) -> StoreResult<()> {
        self.call("publish", (mailbox, id))
    }

    pub fn withdraw(&self, mailbox: &str, id: &[u8]) -> StoreResult<()> {
        self.call("withdraw", (mailbox, id))
    }

    /// Unlike `withdraw`, this leaves a later promise of the same transaction.
    pub fn drop_promise(&self, member: &[u8]) -> StoreResult<()> {
        self.call("drop", member)
    }

    /// Lists those of `names` that are not listed, with that one label.
    pub fn found(&self, label: &str, names: &[String]) -> StoreResult<()> {
        self.call_in_parts("found", label, names)
    }

    /// Unlists those of `names` that have only that label.
    pub fn gone(&self, label: &str, names: &[String]) -> StoreResult<()> {
        self.call_in_parts("gone", label, names)
    }

    /// Notes how far the search for mailboxes of the first format has got; `None` when it is done.
    pub fn searched(&self, progress: Option<&str>) -> StoreResult<()> {
        self.call("searched", progress)
    }

    fn call_in_parts(&self, action: &str, label: &str, names: &[String]) -> StoreResult<()> {
        names.chunks(500).try_for_each(|part| self.call(action, (format!("{label}\n"), part)))
    }

    /// Every call is harmless to repeat.
    fn call<T: FromRedisValue>(&self, action: &str, arguments: impl ToRedisArgs) -> StoreResult<T> {
        let mut command = scripts::CATALOG.command(&[CATALOG, FEED]);
        command.arg(action).arg(arguments);
        Ok(again_if_dropped(|| self.0.run_script(CATALOG, &command, &scripts::CATALOG))?)
    }
}
