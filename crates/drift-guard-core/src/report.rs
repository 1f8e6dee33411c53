//! What an adapter's life cycle tells a mailbox.
//!
//! **Outside the public contract:** use `drift_guard_adapters::Delivery`.

use crate::store::Placement;
use crate::{Block, Kind, Receipt, Site};

/// News of a request or a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Report {
    /// The model began to answer a request that held this part of the batch. The rest returns.
    Read(Receipt, Part, Vec<Placement>),
    /// No model read the batch.
    Unread(Receipt),
    /// A model may have read the batch. It returns, marked as a possible repeat.
    InDoubt(Receipt),
    /// The same, of a batch that has returned already.
    InDoubtAfterAll(Receipt),
    /// The provider refused a request for what it held: the batch, at this site, with this reason.
    /// The site is `Auto` if no other is to be tried.
    Refused(Receipt, Site, String),
    /// The batch is in a saved transcript, but in no request yet.
    Saved(Receipt),
    /// The same, and if it returns before any request has held it, a guard has refused it.
    SavedBeforeGuards(Receipt),
    /// A request with no new mail was answered.
    AnsweredWithoutMail,
    /// A request with no new mail was refused.
    RefusedWithoutMail,
    /// A run is over.
    RunEnded,
    /// This conversation was cleared.
    Reset(String),
    /// This many look-alikes were removed from tool output.
    LookAlikesRemoved(u64),
    /// A guard has rewritten a block to this, which is so no look-alike.
    Rewritten(Block),
    /// A block that a model has read also belongs at this place.
    Recorded(Placement),
    /// This conversation no longer has the places with these anchors.
    Unrecorded(String, Vec<String>),
}

/// A batch has one block, or else one for the user's mail and one for the others'.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// Every message.
    All,
    /// The user's.
    User,
    /// All but the user's.
    Others,
}

impl Part {
    pub(crate) fn has(self, kind: Kind) -> bool {
        self == Self::All || (self == Self::User) == (kind == Kind::User)
    }
}

/// What became of a batch that is in a saved transcript, when its request is about to be sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resumed {
    /// It is in flight again, for this request.
    Taken,
    /// A model has read it, or the mailbox does not know it. Leave it in the transcript.
    Read,
    /// No model has read it, and this request must not hold it. Take it out of the transcript.
    Unread,
}
