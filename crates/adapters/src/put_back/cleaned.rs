//! A request without its look-alikes, to set against the record.

use drift_guard_core::store::Placement;
use drift_guard_core::{Block, Mailbox};
use serde_json::Value;

use super::wire_hook::WireHook;
use crate::json::Json;
use crate::{Edit, Result, edit, look_alikes};

/// Anchors are made from this, and so are the same whether or not a runtime kept the removal.
pub(crate) struct Cleaned<'a> {
    request: Json<'a>,
    /// Only if something was removed.
    copy: Option<Value>,
    removals: Vec<Edit>,
}

impl<'a> Cleaned<'a> {
    pub fn new(
        hook: &dyn WireHook,
        mailbox: &Mailbox,
        request: Json<'a>,
        placements: &[Placement],
        unrecorded: &[Block],
    ) -> Result<Self> {
        let removals =
            look_alikes::from_every_result(hook, mailbox, request, placements, unrecorded)?;
        let mut copy = (!removals.is_empty()).then(|| request.to_value().into_owned());
        copy.iter_mut().try_for_each(|copy| edit::apply(&removals, copy))?;
        Ok(Self { request, copy, removals })
    }

    pub fn json(&self) -> Json<'_> {
        self.copy.as_ref().map_or(self.request, Json::from)
    }

    /// The edits for the request as it came: the removals, and then `later`.
    pub fn with(self, later: Vec<Edit>) -> Vec<Edit> {
        self.removals.into_iter().chain(later).collect()
    }
}
