//! One agent's mail and runs, ready to be replayed.

use std::collections::HashMap;
use std::time::Duration;

use drift_guard_core::{Kind, Message};

use super::Assumptions;
use super::runs::{self, Run, Source};
use crate::trace::Recorded;

/// More than this many messages from one sender within [`FLOOD_TIME`] are a flood.
pub(crate) const FLOOD_MESSAGES: usize = 20;
const FLOOD_TIME: Duration = Duration::from_secs(60);
/// Shorter stretches would cost more to remember than to replay.
const MESSAGES_BETWEEN_PAUSES: usize = 50;

/// How much a message is taken to matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    User,
    Other,
    /// Never the user's mail, nor urgent mail.
    Flood,
}

#[derive(Debug)]
pub(crate) struct Mail {
    pub at: Duration,
    pub message: Message,
    pub class: Class,
}

/// A place between two runs, given by the first run and the first message after it. If a mailbox is
/// empty there, nothing that came before can change what comes after.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pause {
    pub run: usize,
    pub mail: usize,
}

#[derive(Debug)]
pub(crate) struct Agent {
    pub name: String,
    pub mail: Vec<Mail>,
    pub runs: Vec<Run>,
    pub source: Source,
    /// The first is the start of the trace.
    pub pauses: Vec<Pause>,
}

impl Agent {
    pub fn new(name: String, recorded: Recorded, assumed: &Assumptions) -> Self {
        let (runs, source) = runs::of(&recorded, assumed);
        let mail = recorded.mail.into_iter().map(|sent| {
            let class = if sent.message.kind() == Kind::User { Class::User } else { Class::Other };
            Mail { at: sent.at, message: sent.message, class }
        });
        let mut mail: Vec<Mail> = mail.collect();
        mark_floods(&mut mail);
        Self { name, pauses: pauses(&mail, &runs), mail, runs, source }
    }

    /// How many messages were sent before `time`.
    pub fn sent_before(&self, time: Duration) -> usize {
        self.mail.partition_point(|mail| mail.at < time)
    }
}

fn mark_floods(mail: &mut [Mail]) {
    let may_flood = |it: &Mail| it.class == Class::Other && !it.message.is_urgent();
    let mut order: Vec<usize> = (0..mail.len()).filter(|&index| may_flood(&mail[index])).collect();
    order.sort_by_key(|&index| mail[index].message.sender());
    for window in order.windows(FLOOD_MESSAGES + 1) {
        let (first, last) = (&mail[window[0]], &mail[window[FLOOD_MESSAGES]]);
        if first.message.sender() == last.message.sender() && last.at - first.at < FLOOD_TIME {
            window.iter().for_each(|&index| mail[index].class = Class::Flood);
        }
    }
}

/// An empty mailbox still remembers ids, so there is no pause between two messages that share one.
fn pauses(mail: &[Mail], runs: &[Run]) -> Vec<Pause> {
    let ids = || mail.iter().map(|it| it.message.id()).enumerate();
    let last_use: HashMap<&str, usize> =
        ids().filter_map(|(index, id)| Some((id?, index))).collect();
    let (mut pauses, mut previous) = (vec![Pause::default()], 0);
    let (mut sent, mut tied_until) = (0, 0);
    for (index, run) in runs.iter().enumerate() {
        while let Some(next) = mail.get(sent).filter(|next| next.at < run.end) {
            tied_until = tied_until.max(next.message.id().map_or(0, |id| last_use[id]));
            sent += 1;
        }
        if sent - previous >= MESSAGES_BETWEEN_PAUSES && tied_until < sent {
            pauses.push(Pause { run: index + 1, mail: sent });
            previous = sent;
        }
    }
    pauses
}
