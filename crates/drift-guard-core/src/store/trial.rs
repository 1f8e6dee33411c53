//! Finding the message that a provider refuses, so that it cannot stop its agent for good.
//!
//! Mail is blamed only if requests with it are refused while the requests between them, which have
//! none, are answered. So a provider that refuses everything costs no message.

use serde::{Deserialize, Serialize};

use super::records::word;
use crate::{Seq, Site};

/// How often a message is refused alone before it is given up: at its own site, then at another.
const LONE_REFUSALS: u8 = 2;

/// The search for the message at fault.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    /// The mail of the refused request that has no fate yet.
    pub suspects: Vec<Seq>,
    /// What the next request carries.
    #[serde(deserialize_with = "word")]
    pub next: Next,
    /// The message that was last refused alone.
    pub accused: Option<Accused>,
}

/// What the next request carries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Next {
    /// Mail as usual: one refusal may be chance.
    #[default]
    Batch,
    /// No mail.
    Nothing,
    /// One message.
    Single,
}

/// A message that was refused alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Accused {
    /// Its number.
    pub seq: Seq,
    /// How often.
    pub refusals: u8,
    /// Where it stood the last time; `Auto` if no other site is to be tried.
    #[serde(deserialize_with = "word")]
    pub site: Site,
    /// What the provider said then.
    pub reason: String,
}

impl Trial {
    /// The trial after a request that held `seqs` was refused.
    pub(crate) fn after_refusal(old: Option<Self>, seqs: &[Seq], site: Site, reason: &str) -> Self {
        let first = || Self { suspects: seqs.to_vec(), next: Next::Batch, accused: None };
        let Some(mut trial) = old else { return first() };
        match trial.next {
            Next::Batch if seqs.iter().any(|seq| trial.suspects.contains(seq)) => trial = first(),
            Next::Batch => return first(),
            // It was sent before the trial got this far, and so shows nothing new.
            Next::Nothing => return trial,
            Next::Single => {}
        }
        trial.next = Next::Nothing;
        if let [seq] = *seqs {
            let earlier = trial.accused.filter(|it| it.seq == seq).map_or(0, |it| it.refusals);
            trial.accused =
                Some(Accused { seq, refusals: earlier + 1, site, reason: reason.into() });
        }
        trial
    }

    /// Notes that the request without mail was answered. Returns the message at fault, if that is
    /// now known.
    pub(crate) fn after_answer_without_mail(&mut self) -> Option<Accused> {
        self.next = Next::Single;
        self.accused.take_if(|accused| accused.refusals >= LONE_REFUSALS)
    }

    /// The site at which to try `seq`, if it was refused at its own.
    pub(crate) fn other_site(&self, seq: Seq) -> Option<Site> {
        match self.accused.as_ref().filter(|accused| accused.seq == seq)?.site {
            Site::Auto => None,
            Site::ToolResultAppendix => Some(Site::PendingUser),
            _ => Some(Site::ToolResultAppendix),
        }
    }

    /// Notes that `seq` has met its fate. Returns whether the trial is over.
    pub(crate) fn dismiss(&mut self, seq: Seq) -> bool {
        self.suspects.retain(|suspect| *suspect != seq);
        self.accused.take_if(|accused| accused.seq == seq);
        self.suspects.is_empty()
    }
}
