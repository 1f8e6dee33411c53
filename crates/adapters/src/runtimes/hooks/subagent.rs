//! What an event tells of an agent's subagents.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use drift_guard_core::Timestamp;

use super::event::Event;
use super::moment::{Moment, subagent_of};
use super::transcript;
use crate::json::Document;

const MAX_ID_BYTES: usize = 64;

impl Event {
    /// The id of the subagent that it is of.
    pub fn subagent(&self) -> Option<&str> {
        subagent_of(&self.fields)
    }

    /// Whether this event of their parent's shows that no subagent runs.
    pub fn ends_all_subagents(&self) -> bool {
        self.moment == Moment::End
            || (self.moment == Moment::Stop && self.fields["background_tasks"] == 0)
    }

    /// Whether the agent has a transcript of the subagent `id`, which shows that it has ended. One
    /// can be resumed, so the end must be written after it was `last_seen`.
    pub fn subagent_has_ended(&self, id: &str, last_seen: Option<Timestamp>) -> bool {
        let (Some(subagents), Some(path)) =
            (&self.agent.subagents, self.transcript_of_subagent(id))
        else {
            return false;
        };
        let last_seen = Duration::from_millis(last_seen.map_or(0, Timestamp::as_millis));
        let written = fs::metadata(&path).and_then(|file| file.modified());
        let says =
            || transcript::last_records(&path).find_map(|it| (subagents.has_ended)(it.json()));
        written.is_ok_and(|at| at >= SystemTime::UNIX_EPOCH + last_seen) && says() == Some(true)
    }

    pub(super) fn transcript_of_subagent(&self, id: &str) -> Option<PathBuf> {
        let named = Path::new(self.text("transcript_path")?);
        let is_file_name = id.len() <= MAX_ID_BYTES && !id.contains(std::path::is_separator);
        is_file_name.then(|| (self.agent.subagents.as_ref()?.transcript)(named, id))?
    }
}
