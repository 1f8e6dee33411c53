//! Reading our hooks back from an agent's settings.

use drift_guard_adapters::hooks::CodingAgent;
use serde_json::Value;

use super::invocation::Found;

/// One of our commands, and where in the settings it is.
#[derive(Clone, Debug)]
pub(crate) struct Handler {
    pub event: String,
    /// Its group's index in the event, and its own in the group.
    pub position: (usize, usize),
    pub matcher: Value,
    /// Its whole object.
    pub entry: Value,
    pub found: Found,
}

pub(crate) fn handlers_in(settings: &Value, agent: &CodingAgent) -> Vec<Handler> {
    let mut ours = Vec::new();
    for (event, groups) in settings["hooks"].as_object().into_iter().flatten() {
        for (group_index, group) in groups.as_array().into_iter().flatten().enumerate() {
            for (index, entry) in group["hooks"].as_array().into_iter().flatten().enumerate() {
                let found = entry["command"].as_str().and_then(|line| Found::in_line(line, agent));
                ours.extend(found.map(|found| Handler {
                    event: event.clone(),
                    position: (group_index, index),
                    matcher: group["matcher"].clone(),
                    entry: entry.clone(),
                    found,
                }));
            }
        }
    }
    ours
}
