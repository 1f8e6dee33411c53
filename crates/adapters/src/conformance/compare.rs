//! Comparing two transcripts without knowing their format.

use serde_json::Value;

use super::samples::NEWEST;

/// Every value with no children, and its path, in the order written.
fn leaves(root: &Value) -> Vec<(String, &Value)> {
    fn walk<'a>(path: String, value: &'a Value, found: &mut Vec<(String, &'a Value)>) {
        match value {
            Value::Array(elements) => {
                (0..).zip(elements).for_each(|(key, it)| walk(format!("{path}/{key}"), it, found));
            }
            Value::Object(members) => {
                members.iter().for_each(|(key, it)| walk(format!("{path}/{key}"), it, found));
            }
            _ => found.push((path, value)),
        }
    }
    let mut found = Vec::new();
    walk(String::new(), root, &mut found);
    found
}

/// All of a transcript's strings, a line each.
pub(super) fn text(transcript: &Value) -> String {
    let strings: Vec<_> = leaves(transcript).iter().filter_map(|(_, leaf)| leaf.as_str()).collect();
    strings.join("\n")
}

/// That `after` is `before` with something added, none of it ahead of the newest text.
pub(super) fn only_adds(before: &Value, after: &Value) -> Result<(), String> {
    let (before, after) = (leaves(before), leaves(after));
    let is_newest = |leaf: &Value| leaf.as_str().is_some_and(|text| text.contains(NEWEST));
    let newest = before.iter().rposition(|(_, leaf)| is_newest(leaf));
    let newest = newest.ok_or(format!("the sample does not hold the word {NEWEST}"))?;
    if let Some(index) = (0..newest).find(|index| after.get(*index) != Some(&before[*index])) {
        return Err(format!("{} changed or moved, before the newest text", before[index].0));
    }
    let keeps = |old: &Value, new: &Value| match (old.as_str(), new.as_str()) {
        (Some(old), Some(new)) => new.starts_with(old),
        _ => old == new,
    };
    let mut rest = after[newest..].iter();
    for (path, old) in before[newest..].iter().filter(|(_, old)| !old.is_null()) {
        if !rest.any(|(_, new)| keeps(old, new)) {
            return Err(format!("{path} was changed or lost"));
        }
    }
    Ok(())
}
