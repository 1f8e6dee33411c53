//! The lines that keep old or repeated mail from passing as news.

use std::fmt;
use std::time::Duration;

use crate::store::Runs;
use crate::{Entry, Kind, Timestamp};

/// Mail that has waited longer shows its age.
const OLD: Duration = Duration::from_secs(5 * 60);

/// What a block says about the past of its messages. As text it is a line for each mark, each after
/// a newline, and nothing for fresh mail.
///
/// ```text
/// [sent before the latest prompt]
/// [the first 2 were sent 7 minutes to 3 hours ago]
/// [this may be a repeat]
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    messages: usize,
    before_reset: usize,
    before_prompt: usize,
    /// Whether one of those could be taken for an answer to the prompt, or for a correction of it.
    misleads: bool,
    old: usize,
    /// The least and the greatest age among the old.
    ages: (Duration, Duration),
    repeats: usize,
    /// Whether a message is past `max_hops`.
    loops: bool,
}

impl Marks {
    /// With one more message in the block.
    pub(crate) fn with(
        mut self,
        entry: &Entry,
        runs: &Runs,
        now: Timestamp,
        max_hops: usize,
    ) -> Self {
        let seq = entry.seq.0;
        self.messages += 1;
        self.repeats += usize::from(entry.repeat);
        self.loops |= entry.hops as usize > max_hops;
        self.before_reset += usize::from(seq <= runs.before_reset);
        if seq <= runs.before_prompt {
            self.before_prompt += 1;
            self.misleads |= seq <= runs.left_over || entry.message.kind() == Kind::User;
        }
        if let Some(age) = entry.sent_at.map(|at| now.since(at)).filter(|age| *age > OLD) {
            let (least, greatest) = if self.old == 0 { (age, age) } else { self.ages };
            (self.old, self.ages) = (self.old + 1, (least.min(age), greatest.max(age)));
        }
        self
    }

    pub(crate) fn is_empty(&self) -> bool {
        !self.misleads && !self.loops && self.before_reset + self.old + self.repeats == 0
    }

    /// Ever shorter forms, for a message that leaves no room for all of its marks.
    pub(crate) fn shorter(self) -> [Self; 2] {
        [Self { old: 0, ..self }, Self::default()]
    }

    /// A block is in arrival order, so its older messages are the first.
    fn subject(&self, count: usize) -> String {
        match count {
            _ if count == self.messages => String::new(),
            1 => "the first was ".into(),
            _ => format!("the first {count} were "),
        }
    }
}

impl fmt::Display for Marks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.before_reset > 0 {
            write!(
                f,
                "\n[{}sent before this conversation began]",
                self.subject(self.before_reset)
            )?;
        }
        if self.misleads && self.before_prompt > self.before_reset {
            write!(f, "\n[{}sent before the latest prompt]", self.subject(self.before_prompt))?;
        }
        if self.old > 0 {
            let (least, greatest) = (rounded(self.ages.0), rounded(self.ages.1));
            let age = if least == greatest { least } else { format!("{least} to {greatest}") };
            write!(f, "\n[{}sent {age} ago]", self.subject(self.old))?;
        }
        if self.loops {
            f.write_str(
                "\n[this exchange looks like a loop: answer only if you have something new]",
            )?;
        }
        match self.repeats {
            0 => Ok(()),
            all if all == self.messages => f.write_str("\n[this may be a repeat]"),
            _ => f.write_str("\n[some of this may be a repeat]"),
        }
    }
}

/// In the largest unit of which there are at least two.
fn rounded(age: Duration) -> String {
    match age.as_secs() / 60 {
        minutes @ ..120 => format!("{minutes} minutes"),
        minutes @ ..2880 => format!("{} hours", minutes / 60),
        minutes => format!("{} days", minutes / 1440),
    }
}
