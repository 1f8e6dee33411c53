//! The settings that are one word out of a few.

use crate::Kind;
use crate::words::word_enum;

word_enum! {
    /// What a send does when the mailbox is full. Mail in flight is never evicted.
    Overflow as "overflow" {
        /// Refuses the heaviest sender, or evicts its newest mail to admit a lighter one. Senders
        /// also take turns in a batch, after the user, whose mail no peer can keep out. Under the other
        /// policies a batch is the oldest mail.
        #[default]
        Fair = "fair",
        /// Refuses the new message.
        Reject = "reject",
        /// Evicts the oldest mail.
        DropOldest = "drop-oldest",
        /// Makes the sender wait for room, up to `block_timeout`.
        Block = "block",
    }
}

word_enum! {
    /// What makes a send a duplicate.
    Dedup as "dedup" {
        /// Nothing does.
        Off = "off",
        /// An id that the mailbox holds or remembers.
        #[default]
        Id = "id",
        /// Such an id, or the sender, text and key of a pending message.
        Content = "content",
    }
}

word_enum! {
    /// Where in the next request a block goes.
    Site as "site" {
        /// The user's mail at `PendingUser`, all other mail at `ToolResultAppendix`. A block
        /// always has one of the real sites, never this.
        #[default]
        Auto = "auto",
        /// At the end of the last tool result.
        ToolResultAppendix = "tool_result_appendix",
        /// In the user's role, just after the tool results.
        PendingUser = "pending_user",
        /// Marked as the harness's words, just after the tool results.
        SystemReminder = "system_reminder",
    }
}

word_enum! {
    /// What happens to mail that is pending when a run ends.
    Leftover as "leftover" {
        /// It waits for the next run.
        #[default]
        Hold = "hold",
        /// It is handed to the caller.
        Return = "return",
        /// It is answered in one more turn, which costs a model call.
        Wake = "wake",
    }
}

word_enum! {
    /// Which mail starts a turn of a coding agent that is idle. Each wake costs a model call.
    WakeIdle as "wake_idle" {
        /// None does.
        #[default]
        Off = "off",
        /// The user's mail, urgent mail, questions and their answers.
        Direct = "direct",
        /// All mail.
        All = "all",
    }
}

word_enum! {
    /// How the user's mail is worded.
    UserMail as "user_mail" {
        /// In a block, like all other mail.
        #[default]
        Block = "block",
        /// As the user's own words, with no heading or sender, wherever it has the user's role to
        /// itself. Elsewhere it is in a block.
        Bare = "bare",
    }
}

word_enum! {
    /// What happens to text in a tool's output that looks like a block of mail.
    LookAlikes as "look_alikes" {
        /// Nothing: a tool's output is never edited.
        #[default]
        Keep = "keep",
        /// It is removed before the model first sees it, logged and counted.
        Remove = "remove",
    }
}

impl Site {
    /// The real sites, in the order in which they stand in a request.
    pub(crate) const REAL: [Self; 3] =
        [Self::ToolResultAppendix, Self::PendingUser, Self::SystemReminder];

    /// Its place among the [real](Self::REAL) sites.
    pub(crate) fn index(self) -> usize {
        match self {
            Self::Auto | Self::ToolResultAppendix => 0,
            Self::PendingUser => 1,
            Self::SystemReminder => 2,
        }
    }

    /// The real site for mail of `kind`.
    pub(crate) fn resolve(self, kind: Kind) -> Self {
        match (self, kind) {
            (Self::Auto, Kind::User) => Self::PendingUser,
            (Self::Auto, _) => Self::ToolResultAppendix,
            (site, _) => site,
        }
    }
}
