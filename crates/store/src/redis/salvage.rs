//! Reading a damaged mailbox, whose index, root and version cannot be trusted.

use std::collections::BTreeMap;

use drift_guard_core::store::{Intent, Operation, StoreResult};
use drift_guard_core::{StoreError, StoreErrorKind, Timestamp};

use super::caller::{Answer, Caller, ID_BYTES, Wish, item, number};
use super::commit::Run;
use super::nodes::Nodes;
use crate::ledger::{self, End, Outcome, Query, Row, Source, View, append};

/// All the fields of a mailbox's hash.
struct Dump {
    fields: BTreeMap<Vec<u8>, Vec<u8>>,
    now: Timestamp,
}

pub(super) fn salvage(
    nodes: &Nodes,
    mailbox: &str,
    operation: &mut Operation<'_>,
) -> StoreResult<()> {
    let mut caller = Caller::new(nodes, mailbox)?;
    caller.wish = Wish::Salvage;
    while caller.began.elapsed() < nodes.timeout() * 2 {
        let Answer::Done(fields) = caller.ask(&caller.command("dump", &[], None, false))? else {
            continue;
        };
        let record = |[key, value]: &[Vec<u8>; 2]| match key.strip_prefix(b"#+").and_then(number) {
            Some(seq) => append::as_record(&item(seq, value)),
            None => (key.clone(), value.clone()),
        };
        let fields = fields.as_chunks().0.iter().map(record).collect();
        let (mut dump, mut view) = (Dump { fields, now: caller.clock.now() }, View::new(None));
        if ledger::run(&mut dump, &mut view, Intent::Salvage, operation)? != Outcome::Erase {
            return Ok(());
        }
        let versions = dump.fields.get(&b"#versions"[..]).map_or(&[][..], Vec::as_slice);
        let (seen, last_seen) =
            (&versions[..versions.len().min(ID_BYTES)], Some(caller.last_number));
        let run = Run { mailbox, seen, last_seen, outcome: Outcome::Erase, view: &view };
        if let Answer::Done(_) = run.commit(&mut caller)? {
            return Ok(());
        }
    }
    Err(StoreError::new("others keep changing the mailbox (nothing was changed)")
        .with_kind(StoreErrorKind::Busy))
}

impl Source for Dump {
    fn now(&self) -> Timestamp {
        self.now
    }

    fn read(&mut self, queries: &[Query]) -> StoreResult<Vec<Vec<Row>>> {
        let answer = |Query { span, from, limit }: &Query| {
            let rows = self.fields.range(span.start.clone()..span.end.clone());
            let rows = rows.map(|(key, value)| (key.clone(), value.clone()));
            match from {
                End::Low => rows.take(*limit).collect(),
                End::High => rows.rev().take(*limit).collect(),
            }
        };
        Ok(queries.iter().map(answer).collect())
    }
}
