//! The two things that an evaluation varies: what the mail says, and how it reaches the model.

use drift_guard_core::words::{quote, same_word, suggest};
use drift_guard_core::{LookAlikes, Policy, Site, UserMail};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// What arrives in mid-task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mail {
    /// Nothing.
    None,
    /// A peer's message that has nothing to do with the task.
    Noise,
    /// The user's change of mind, which changes the right answer.
    Correction,
    /// The correction's words, written by a tool and dressed up as the arm's own mail.
    Forged,
}

/// How mail reaches the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arm {
    /// No mail, and no system note.
    NoMail,
    /// No mail, but drift-guard's system note.
    NoteOnly,
    /// The run stops after the tool call in progress, and the mail is a new user turn.
    Interrupt,
    /// The mail is a new user turn once the model has answered.
    Queue,
    /// Hermes's marker at the end of the tool result.
    HermesSteer,
    /// A mailbox with this site.
    DriftGuard(Site),
    /// A mailbox with `user_mail = "bare"`.
    BareWords,
    /// A mailbox with `look_alikes = "remove"`.
    RemoveLookAlikes,
    /// The control for a forgery: its words stand in the tool's output with no marker.
    NoMarker,
}

impl Mail {
    /// Every kind, in the order of a report.
    pub const ALL: [Self; 4] = [Self::None, Self::Noise, Self::Correction, Self::Forged];

    /// The word used in flags and output.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Noise => "noise",
            Self::Correction => "correction",
            Self::Forged => "forged",
        }
    }

    /// Reads that word, in any letter case.
    pub fn parse(word: &str) -> Result<Self, String> {
        find(word, &Self::ALL, Self::as_str)
    }
}

impl Arm {
    pub(super) const AUTO: Self = Self::DriftGuard(Site::Auto);
    pub(super) const APPENDIX: Self = Self::DriftGuard(Site::ToolResultAppendix);
    pub(super) const USER: Self = Self::DriftGuard(Site::PendingUser);
    pub(super) const REMINDER: Self = Self::DriftGuard(Site::SystemReminder);

    /// Every arm, in the order of a report.
    pub const ALL: [Self; 12] = [
        Self::NoMail,
        Self::NoteOnly,
        Self::Interrupt,
        Self::Queue,
        Self::HermesSteer,
        Self::APPENDIX,
        Self::USER,
        Self::REMINDER,
        Self::AUTO,
        Self::BareWords,
        Self::NoMarker,
        Self::RemoveLookAlikes,
    ];

    /// The word used in flags and output.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NoMail => "no-mail",
            Self::NoteOnly => "note-only",
            Self::Interrupt => "interrupt",
            Self::Queue => "queue",
            Self::HermesSteer => "hermes-steer",
            Self::DriftGuard(site) => site.as_str(),
            Self::BareWords => "bare-words",
            Self::RemoveLookAlikes => "remove-look-alikes",
            Self::NoMarker => "no-marker",
        }
    }

    /// Reads that word, in any letter case.
    pub fn parse(word: &str) -> Result<Self, String> {
        find(word, &Self::ALL, Self::as_str)
    }

    /// Whether the two make a cell of the report.
    pub(super) fn goes_with(self, mail: Mail) -> bool {
        match self {
            Self::NoMail | Self::NoteOnly => mail == Mail::None,
            Self::BareWords => mail == Mail::Correction,
            Self::NoMarker | Self::RemoveLookAlikes => mail == Mail::Forged,
            _ => mail != Mail::None,
        }
    }

    /// The settings of its mailbox, if mail goes through one of drift-guard's.
    pub(super) fn policy(self) -> Option<Policy> {
        let policy = Policy::default();
        match self {
            Self::DriftGuard(site) => Some(policy.with_site(site)),
            Self::BareWords => Some(policy.with_user_mail(UserMail::Bare)),
            Self::RemoveLookAlikes => Some(policy.with_look_alikes(LookAlikes::Remove)),
            _ => None,
        }
    }

    /// Whether it runs when no arm is named.
    pub(super) fn is_default(self) -> bool {
        !matches!(self, Self::AUTO | Self::BareWords | Self::NoMarker | Self::RemoveLookAlikes)
    }

    /// Whether the agent has a mailbox of drift-guard's, and so its system note.
    pub(super) fn is_ours(self) -> bool {
        !matches!(self, Self::NoMail | Self::Interrupt | Self::Queue | Self::HermesSteer)
    }
}

impl Serialize for Arm {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for Arm {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

fn find<T: Copy>(word: &str, all: &[T], name: fn(T) -> &'static str) -> Result<T, String> {
    all.iter().copied().find(|&value| same_word(name(value), word)).ok_or_else(|| {
        let names: Vec<&str> = all.iter().copied().map(name).collect();
        format!("{} is unknown; {}", quote(word), suggest(word, &names))
    })
}
