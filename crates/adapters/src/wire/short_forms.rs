//! Placing blocks where Google's SDKs take less than a list of messages.

use drift_guard_core::Block;
use serde_json::{Value, json};

use super::Transcript;
use crate::{Edit, Result};

impl Transcript<'_> {
    /// For one item in place of the list. It becomes a list only if the mail needs a second item.
    pub(super) fn place_with_lone_item(&self, blocks: &[Block]) -> Result<Vec<Edit>> {
        let (pointer, list) = (self.list_pointer(), json!([self.items.get(0).to_value()]));
        let request = json!({self.dialect.key(): list});
        let mut edits = Transcript::new(self.dialect, &request)?.place(blocks)?;
        if edits.iter_mut().any(|edit| *pointer_of(edit) == pointer) {
            edits.insert(0, Edit::Set { pointer, value: list });
        } else {
            let index = pointer.len()..pointer.len() + "/0".len();
            edits.iter_mut().for_each(|edit| pointer_of(edit).replace_range(index.clone(), ""));
        }
        Ok(edits)
    }

    /// Writes each new message as the bare list of its parts. Python's SDK would move a message in
    /// front of the loose parts that stand before it, and keeps such a list in its place.
    pub(super) fn as_lists_of_parts(&self, edits: &mut [Edit]) {
        let (list, key) = (self.list_pointer(), self.dialect.parts_key());
        for edit in edits {
            let Edit::Insert { pointer, value, .. } = edit else { continue };
            if *pointer == list {
                *value = value.get_mut(key).map(Value::take).unwrap_or_default();
            } else if let Some(message) = pointer.strip_suffix(&format!("/{key}")) {
                pointer.truncate(message.len());
            }
        }
    }
}

fn pointer_of(edit: &mut Edit) -> &mut String {
    match edit {
        Edit::Append { pointer, .. }
        | Edit::Insert { pointer, .. }
        | Edit::Remove { pointer }
        | Edit::Set { pointer, .. } => pointer,
    }
}
