//! Finding mailboxes by `SCAN`: the first release does not list its own in the catalog.

use std::collections::BTreeSet;

use drift_guard_core::store::{StoreResult, UNSEEN, name_after};

use super::catalog::Catalog;
use super::key_names;
use super::nodes::{Nodes, again_if_dropped};

const NAMES_A_PAGE: usize = 1000;

/// Lists the mailboxes that the catalog lacks, in at most so many steps on a node. A search that is
/// cut short goes on where it was.
pub(super) fn fill(nodes: &Nodes, most_steps: usize) -> StoreResult<()> {
    let catalog = Catalog(nodes);
    let is_done = scan(nodes, catalog.progress()?.as_deref(), most_steps, |names, progress| {
        catalog.found(UNSEEN, &names)?;
        catalog.searched(Some(progress))
    })?;
    if is_done { catalog.searched(None) } else { Ok(()) }
}

/// Whether any release has left anything on the server. Unlike a listing, this writes nothing.
pub(super) fn finds_any(nodes: &Nodes) -> StoreResult<bool> {
    let page = Catalog(nodes).names_from("", 1)?;
    let mut found = page.is_filled || !page.names().is_empty();
    if !found {
        scan(nodes, None, usize::MAX, |names, _| {
            found |= !names.is_empty();
            Ok(())
        })?;
    }
    Ok(found)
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
    scan(nodes, None, usize::MAX, |names, _| {
        found.extend(names);
        Ok(())
    })?;
    catalog.found(UNSEEN, &found.difference(&listed).cloned().collect::<Vec<_>>())?;
    catalog.gone(UNSEEN, &listed.difference(&found).cloned().collect::<Vec<_>>())?;
    Ok(found.into_iter().collect())
}

/// Hands `each` the names of every step on every primary, and a note from which to resume. Returns
/// whether it got to the end.
fn scan(
    nodes: &Nodes,
    progress: Option<&str>,
    most_steps: usize,
    mut each: impl FnMut(Vec<String>, &str) -> StoreResult<()>,
) -> StoreResult<bool> {
    let primaries = again_if_dropped(|| nodes.primaries())?;
    let resume = progress.and_then(|progress| {
        let (cursor, node) = progress.split_once(' ')?;
        Some((primaries.iter().position(|it| it.to_string() == node)?, cursor.parse().ok()?))
    });
    let (done, mut cursor) = resume.unwrap_or((0, 0));
    for node in primaries.iter().skip(done) {
        for step in 1.. {
            let (next, keys) = again_if_dropped(|| nodes.scan(node, cursor, key_names::PATTERN))?;
            let names = keys.iter().filter_map(|key| key_names::mailbox(key)).collect();
            cursor = next;
            each(names, &format!("{cursor} {node}"))?;
            if cursor == 0 {
                break;
            } else if step >= most_steps {
                return Ok(false);
            }
        }
    }
    Ok(true)
}
