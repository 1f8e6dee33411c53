//! Warnings that a name may be a typo, or that nobody reads its mail.

use std::collections::BTreeSet;
use std::path::Path;

use drift_guard_core::{Fate, Presence, Seq, Status};
use drift_guard_system::is_live;

use crate::activity::{NotWoken, is_busy, why_not_woken};
use crate::error::Result;
use crate::mailboxes::Mailboxes;

/// In a store of up to this many mailboxes, a name is compared with every other.
const SMALL_STORE: usize = 256;
/// In a larger one, with this many from each of a few places in the order of names...
const NEIGHBOURS: usize = 16;
/// ...and with this many that a coding agent reads.
const WITH_READERS: usize = 64;
/// How many of the closest are opened, to see whether an agent has read them.
const OPENED: usize = 8;
/// Unlike the empty name, this does not make a store search for all its mailboxes of format 1 first.
const BEFORE_ALL_NAMES: &str = "\u{1}";

impl Mailboxes {
    /// A warning, if `name` is not in the store.
    pub fn missing(&self, name: &str) -> Result<Option<String>> {
        self.get(name)?;
        let exists = self.exists(name)?;
        Ok((!exists).then(|| format!("there is no mailbox {name:?}{}", self.hint(name))))
    }

    /// A warning for a sender, if nobody seems to read the mailbox.
    pub fn absent_reader(&self, status: &Status) -> Option<String> {
        let name = &status.agent;
        match (&status.presence, status.last_read) {
            (Some(agent), _) if !is_live(agent) => {
                let below = self.agent_below(name).unwrap_or_default();
                Some(format!("{name:?} is not running; the mail waits{below}"))
            }
            (None, None) => Some(format!("no agent has read {name:?} yet{}", self.hint(name))),
            _ => None,
        }
    }

    /// As [`absent_reader`](Self::absent_reader), for a sender who waits for an answer.
    pub fn absent_or_idle_reader(&self, status: &Status) -> Option<String> {
        self.absent_reader(status).or_else(|| {
            status.presence.as_deref().filter(|agent| is_busy(agent) == Some(false))?;
            let name = &status.agent;
            Some(match why_not_woken(status)? {
                why @ NotWoken::BadPolicy(_) => format!("{name:?} is idle: {why}"),
                why => format!("{name:?} is idle until its next prompt: {why}"),
            })
        })
    }

    /// Whether the agent is idle, and only `max_wakes` keeps a question from waking it.
    pub fn is_out_of_wakes(&self, name: &str) -> bool {
        self.look(name).ok().flatten().is_some_and(|status| {
            status.presence.as_deref().is_some_and(|it| is_live(it) && is_busy(it) == Some(false))
                && matches!(why_not_woken(&status), Some(NotWoken::Spent(_)))
        })
    }

    /// What can be seen now of why message `seq` of `name` has no answer.
    pub fn why_unanswered(&self, name: &str, seq: Seq) -> Option<String> {
        let status = self.look(name).ok()??;
        let question = self.without_policy(name).ok()?.logged(seq).ok()??;
        let agent = status.presence.as_deref().filter(|it| is_live(it));
        let busy = agent.and_then(is_busy);
        let still_busy = "is still busy (it may be waiting for a permission: look at its terminal)";
        let unreached = self.absent_or_idle_reader(&status);
        let state = match (question.fate, busy) {
            (Fate::Delivered, Some(true)) => format!("has read the question, and {still_busy}"),
            (Fate::Delivered, _) => "has read the question, but has not answered it".into(),
            (Fate::InFlight, Some(true)) => format!("was given the question, and {still_busy}"),
            (_, Some(true)) => still_busy.into(),
            _ if unreached.is_some() => return unreached,
            (_, Some(false)) if question.hops as usize > status.policy.max_hops => {
                "is idle until its next prompt: the question is past max_hops".into()
            }
            (_, Some(false)) if agent?.waker.as_ref()?.has_fired => {
                "was sent a wake, but has not begun a turn (after Esc, Codex holds a wake until you \
                 give it a prompt)"
                    .into()
            }
            _ => return None,
        };
        Some(format!("{name:?} {state}"))
    }

    /// A warning for one who removes the mailbox, if its agent is running.
    pub fn loss_to_reader(&self, name: &str) -> Option<String> {
        self.look(name).ok()??.presence.filter(|it| is_live(it)).map(|agent| {
            format!(
                "{} is running as {name:?}: until you give it a prompt, mail will not wake it, and \
                 another agent may take its name",
                agent.program
            )
        })
    }

    /// A hint at a running agent that was started below the directory of that name.
    pub(crate) fn agent_below(&self, name: &str) -> Option<String> {
        let agents = self.live_on_this_machine(WITH_READERS).ok().filter(|it| !it.is_empty())?;
        let last_reader = self.look(name).ok()?.and_then(|status| status.presence);
        let has_the_name = |directory: &Path| match &last_reader {
            Some(reader) => directory == Path::new(&reader.directory),
            None => directory.ends_with(name) && directory.join(".git").exists(),
        };
        let is_below =
            |it: &Presence| Path::new(&it.directory).ancestors().skip(1).any(has_the_name);
        // A subagent's address is longer than its parent's name.
        let (other, agent) =
            agents.iter().filter(|(_, it)| is_below(it)).min_by_key(|(other, _)| other.len())?;
        Some(format!("; did you mean {other:?}, which runs in {}?", agent.directory))
    }

    /// `; did you mean "x"?` if another mailbox's name is close, else nothing. One that an agent
    /// has read is preferred: the others may be earlier typos.
    pub fn hint(&self, name: &str) -> String {
        if let Some(hint) = self.agent_below(name) {
            return hint;
        }
        let lower_case = name.to_lowercase();
        let others = self.candidates(name).unwrap_or_default().into_iter().filter(|it| it != name);
        let mut close: Vec<(f64, String)> = others
            .map(|other| (likeness(&lower_case, &other.to_lowercase()), other))
            .filter(|(likeness, _)| *likeness > 0.8)
            .collect();
        close.sort_by(|a, b| b.0.total_cmp(&a.0));
        let was_read = |other: &&String| {
            self.get(other)
                .is_ok_and(|mailbox| mailbox.look().is_ok_and(|status| status.last_read.is_some()))
        };
        let close = || close.iter().map(|(_, other)| other);
        let nearest = close().take(OPENED).find(was_read).or_else(|| close().next());
        nearest.map(|other| format!("; did you mean {other:?}?")).unwrap_or_default()
    }

    /// The names of which `name` may be a typo. Their number does not grow with the store.
    fn candidates(&self, name: &str) -> Result<BTreeSet<String>> {
        let mut names = BTreeSet::from_iter(self.names_from(BEFORE_ALL_NAMES, SMALL_STORE + 1)?);
        if names.len() <= SMALL_STORE {
            return Ok(names);
        }
        for spelling in letter_cases(name) {
            if spelling == name || spelling == name.to_lowercase() {
                self.add_neighbours(&spelling, &mut names)?;
            } else {
                names.extend(self.names_from(&spelling, 1)?);
            }
        }
        let with_readers = self.labelled(Presence::PRESENT, WITH_READERS)?;
        names.extend(with_readers.into_iter().map(|it| it.mailbox));
        Ok(names)
    }

    /// Adds the names that share the longest start with `name`, by halving the search for it.
    fn add_neighbours(&self, name: &str, names: &mut BTreeSet<String>) -> Result<()> {
        let starts: Vec<&str> =
            name.char_indices().map(|(at, c)| &name[..at + c.len_utf8()]).collect();
        let mut untried = &starts[..];
        while let Some(start) = untried.get(untried.len() / 2) {
            let found = self.names_from(start, NEIGHBOURS)?;
            // An earlier send may have made a mailbox of the typo itself.
            let is_shared = found.iter().any(|other| other != name && other.starts_with(start));
            let (shorter, rest) = untried.split_at(untried.len() / 2);
            untried = if is_shared { &rest[1..] } else { shorter };
            names.extend(found);
        }
        Ok(())
    }
}

/// Whether a sender may have meant several agents by this mailbox's name, which nobody reads.
pub fn may_mean_many(status: &Status) -> bool {
    let name = status.agent.trim().trim_start_matches('@').to_lowercase();
    let is_word = ["all", "everyone", "everybody", "broadcast"].contains(&name.as_str());
    (is_word || name.contains(['*', '?', ',', ';']))
        && status.presence.is_none()
        && status.last_read.is_none()
}

/// From 0 to 1. Jaro's measure alone misses two swapped letters in a name as short as `web`.
fn likeness(a: &str, b: &str) -> f64 {
    let is_swap = strsim::hamming(a, b) == Ok(2) && strsim::osa_distance(a, b) == 1;
    strsim::jaro_winkler(a, b).max(if is_swap { 0.9 } else { 0.0 })
}

/// `name` as it is, in lower case, in upper case, and with a capital.
fn letter_cases(name: &str) -> BTreeSet<String> {
    let lower = name.to_lowercase();
    let (first, rest) = lower.split_at(lower.ceil_char_boundary(1));
    let capital = first.to_uppercase() + rest;
    [name.to_owned(), name.to_uppercase(), capital, lower].into()
}
