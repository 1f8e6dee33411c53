//! Reading the mailboxes a page at a time, so that a large store costs no more than a small one.

use std::collections::HashMap;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use drift_guard_host::{Mailboxes, Row};

use super::agent::Agent;
use crate::Result;
use crate::selection::Selection;

const PAGE: usize = 50;

/// The name after which a page begins. `None` is the first page.
pub type Start = Option<String>;

#[derive(PartialEq)]
pub struct Page {
    pub start: Start,
    /// The live ones first, and each subagent under its parent.
    pub agents: Vec<Agent>,
    /// Where the next page begins, if there is one.
    pub next: Option<String>,
}

pub struct Pages {
    mailboxes: Mailboxes,
    selection: Selection,
}

impl Pages {
    pub fn new(mailboxes: Mailboxes, selection: Selection) -> Self {
        Self { mailboxes, selection }
    }

    pub fn read(&self, start: Start) -> Result<Page> {
        let Selection { agent, limit, after } = &self.selection;
        let after = start.clone().or_else(|| after.clone());
        let (rows, next) = match (agent.clone(), *limit, after) {
            (None, None, None) => self.live_agents_and_first_names()?,
            (agent, limit, after) => {
                Selection { agent, limit, after }.rows(&self.mailboxes, PAGE)?
            }
        };
        Ok(Page { start, agents: in_order(rows), next })
    }

    /// Reads a page at each interval, and at once when `turns` names one, until `show` says no.
    pub fn keep_reading(
        &self,
        interval: Duration,
        turns: &Receiver<Start>,
        show: impl Fn(Result<Page>) -> bool,
    ) {
        let mut start = None;
        loop {
            match turns.recv_timeout(interval) {
                Ok(turn) => start = turns.try_iter().last().unwrap_or(turn),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if !show(self.read(start.clone())) {
                return;
            }
        }
    }

    fn live_agents_and_first_names(&self) -> Result<(Vec<Row>, Option<String>)> {
        let found = self.mailboxes.agents(PAGE)?;
        // A live agent's name can sort anywhere, so it does not say how far the page reaches.
        let reached = found.rows.iter().rfind(|row| !row.is_live()).map_or("", Row::name);
        let next = (found.total > found.rows.len()).then(|| reached.to_owned());
        Ok((found.rows, next))
    }
}

fn in_order(rows: Vec<Row>) -> Vec<Agent> {
    let mut agents: Vec<Agent> = rows.into_iter().map(Agent::from).collect();
    let is_live: HashMap<_, _> = agents.iter().map(|it| (it.name.clone(), it.is_live)).collect();
    for agent in &mut agents {
        agent.parent.take_if(|parent| !is_live.contains_key(parent));
    }
    agents.sort_by_cached_key(|it| {
        let head = it.parent.as_ref().unwrap_or(&it.name);
        (!is_live[head], head.clone(), it.parent.is_some(), !it.is_live, it.name.clone())
    });
    agents
}
