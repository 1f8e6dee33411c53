//! What to measure.

use serde::Serialize;

use super::task::MAX_DIFFICULTY;
use super::{Arm, Mail, Note};
use crate::{Error, Result};

const MAX_TASKS: u32 = 1000;

/// The tasks, and the cells in which each is run.
#[derive(Clone, Debug, Serialize)]
pub struct Plan {
    /// Tasks in each cell. A larger number keeps the tasks of a smaller one.
    pub tasks: u32,
    /// Decides the tasks and the wordings.
    pub seed: u32,
    /// A task takes one tool call more than this.
    pub difficulty: u32,
    /// What the system prompt says of mail.
    pub note: Note,
    /// The kinds of mail to run; all, if empty.
    #[serde(skip)]
    pub mails: Vec<Mail>,
    /// The arms to run; the default ones, if empty.
    #[serde(skip)]
    pub arms: Vec<Arm>,
}

impl Plan {
    /// How many runs it takes.
    pub fn runs(&self) -> usize {
        self.cells().len() * self.tasks as usize
    }

    /// In the order of a report.
    pub(super) fn cells(&self) -> Vec<(Mail, Arm)> {
        let all = Mail::ALL.into_iter().flat_map(|mail| Arm::ALL.map(|arm| (mail, arm)));
        let chosen = all.filter(|&(mail, arm)| {
            arm.goes_with(mail)
                && (self.mails.is_empty() || self.mails.contains(&mail))
                && if self.arms.is_empty() { arm.is_default() } else { self.arms.contains(&arm) }
        });
        chosen.collect()
    }

    pub(super) fn validate(&self) -> Result<()> {
        let limits =
            [("tasks", self.tasks, MAX_TASKS), ("difficulty", self.difficulty, MAX_DIFFICULTY)];
        for (name, value, most) in limits {
            if !(1..=most).contains(&value) {
                return Err(Error::input(format!("{name} is {value}, but must be 1 to {most}")));
            }
        }
        if self.cells().is_empty() {
            return Err(Error::input(
                "no chosen arm takes the chosen mail (no-mail and note-only take none; bare-words, \
                 correction; no-marker and remove-look-alikes, forged; the others, all but none)",
            ));
        }
        Ok(())
    }
}
