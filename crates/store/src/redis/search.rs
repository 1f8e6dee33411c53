//! Finding mailboxes by `SCAN`: the first release does not list its own in the catalog.

use std::collections::BTreeSet;

use drift_guard_core::store::{StoreResult, UNSEEN, name_after};

use super::catalog::Catalog;
use super::key_names;
use super::nodes::{Nodes, again_if_dropped};

const NAMES_A_PAGE: usize = 1000;

/// Lists the mailboxes that the catalog lacks. A search that is cut short goes on where it was.
pub(super) fn fill(nodes: &Nodes) -> StoreResult<()> {
    let catalog = Catalog(nodes);
    scan(nodes, catalog.progress()?.as_deref(), |names, progress| {
        catalog.found(UNSEEN, &names)?;
        catalog.searched(Some(progress))
    })?;
    catalog.searched(None)
}

/// The mailboxes that there really are. The catalog learns what the first release has made or
/// removed since it was filled.
pub(super) fn all_names(nodes: &Nodes) -> StoreResult<Vec<String>> {
    let (catalog, mut listed, mut found) = (Catalog(nodes), BTreeSet::new(), BTreeSet::new());
    loop {
        let first = name_after(listed.last().map(String::as_str));
        let page = catalog.names_from(&first, NAMES_A_PAGE)?.names();
        let before = listed.len();
        listed.extend(page);
        if listed.len() < before + NAMES_A_PAGE {
            break;
        }
    }
    scan(nodes, None, |names, _| {
        found.extend(names);
        Ok(())
    })?;
    catalog.found(UNSEEN, &found.difference(&listed).cloned().collect::<Vec<_>>())?;
    catalog.gone(UNSEEN, &listed.difference(&found).cloned().collect::<Vec<_>>())?;
    Ok(found.into_iter().collect())
}

/// Hands `each` the names of every step on every primary, and a note from which to resume.
fn scan(
    nodes: &Nodes,
    progress: Option<&str>,
    mut each: impl FnMut(Vec<String>, &str) -> StoreResult<()>,
) -> StoreResult<()> {
    let primaries = again_if_dropped(|| nodes.primaries())?;
    let resume = progress.and_then(|progress| {
        let (cursor, node) = progress.split_once(' ')?;
        Some((primaries.iter().position(|it| it.to_string() == node)?, cursor.parse().ok()?))
    });
    let (done, mut cursor) = resume.unwrap_or((0, 0));
    for node in primaries.iter().skip(done) {
        loop {
            let (next, keys) = again_if_dropped(|| nodes.scan(node, cursor, key_names::PATTERN))?;
            let names = keys.iter().filter_map(|key| key_names::mailbox(key)).collect();
            each(names, &format!("{cursor} {node}"))?;
            cursor = next;
            if cursor == 0 {
                break;
            }
        }
    }
    Ok(())
}
