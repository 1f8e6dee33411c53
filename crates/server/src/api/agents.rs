//! The status of the mailboxes that a token may read.

use std::collections::BTreeSet;

use axum::Json;
use drift_guard_core::store::name_after;
use drift_guard_host::{Error, Mailboxes, Row};
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::extract::{Call, Path, Query, invalid};
use crate::http::{Code, Problem, Result, blocking};

const DEFAULT_ROWS: usize = 100;
const MAX_ROWS: usize = 1000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Paging {
    after: Option<String>,
    limit: Option<usize>,
}

#[derive(Serialize)]
pub(super) struct Page {
    agents: Vec<Row>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_after: Option<String>,
}

pub(super) async fn list(
    call: Call,
    Query(Paging { after, limit }): Query<Paging>,
) -> Result<Json<Page>> {
    let limit = limit.unwrap_or(DEFAULT_ROWS);
    if !(1..=MAX_ROWS).contains(&limit) {
        return Err(invalid(format!("limit must be 1 to {MAX_ROWS}")));
    }
    blocking(move || {
        let (mailboxes, first) =
            (&call.api.mailboxes, name_after(after.as_deref().filter(|it| !it.is_empty())));
        let mut names = BTreeSet::new();
        for pattern in call.bearer.grants.readable() {
            names.extend(matching(mailboxes, pattern, &first, limit + 1)?);
        }
        let next_after = names.iter().nth(limit - 1).filter(|_| names.len() > limit).cloned();
        let agents =
            names.iter().take(limit).map(|name| row(mailboxes, name)).collect::<Result<_, _>>()?;
        Ok(Page { agents, next_after }.into())
    })
    .await
}

/// At least `wanted` names from `first` on, if there are so many. It reads only those that start as
/// the pattern does.
fn matching(
    mailboxes: &Mailboxes,
    pattern: &str,
    first: &str,
    wanted: usize,
) -> Result<Vec<String>, Error> {
    let (glob, start) =
        (WildMatch::new(pattern), pattern.split(['*', '?']).next().unwrap_or_default());
    let (mut names, mut first) = (Vec::new(), first.max(start).to_owned());
    while names.len() < wanted {
        let page = mailboxes.store().names_from(&first, wanted.max(DEFAULT_ROWS))?;
        let last = page.last().filter(|last| last.starts_with(start)).cloned();
        names.extend(page.into_iter().filter(|name| glob.matches(name)));
        let Some(last) = last else { break };
        first = name_after(Some(&last));
    }
    Ok(names)
}

pub(super) async fn one(call: Call, Path(agent): Path<String>) -> Result<Json<Row>> {
    call.bearer.check_read(&agent)?;
    blocking(move || match call.api.mailboxes.exists(&agent)? {
        true => Ok(row(&call.api.mailboxes, &agent)?.into()),
        false => Err(Problem::new(Code::NotFound, format!("there is no mailbox {agent:?}"))),
    })
    .await
}

/// The cause of damage says where the store is, which a token is not told.
fn row(mailboxes: &Mailboxes, name: &str) -> Result<Row, Error> {
    let mut row = mailboxes.row(name)?;
    if let Row::Damaged { cause, .. } = &mut row {
        *cause = "a record of this mailbox cannot be read".into();
    }
    Ok(row)
}
