//! The page of agents that is shown, and the selected one.

use super::agent::Agent;
use super::pages::{Page, Start};

pub struct Roster {
    pub page: Page,
    pub selected: usize,
    /// The starts of the pages before this one.
    earlier: Vec<Start>,
    /// The page to read, which is not the one that is shown until it has come.
    pub wanted: Start,
    /// Whether the selection enters that page from below.
    enters_at_end: bool,
}

impl Roster {
    pub fn new(page: Page) -> Self {
        Self { page, selected: 0, earlier: Vec::new(), wanted: None, enters_at_end: false }
    }

    pub fn agent(&self) -> Option<&Agent> {
        self.page.agents.get(self.selected)
    }

    /// Counted from 1.
    pub fn page_number(&self) -> usize {
        self.earlier.len() + 1
    }

    /// Moves the selection, or from the edge of a page, wants the one beyond it.
    pub fn step(&mut self, by: isize) {
        let to = self.selected.saturating_add_signed(by).min(last(&self.page));
        let turn = match by {
            _ if by == isize::MIN => Some(None),
            _ if to != self.selected => None,
            ..0 => self.earlier.last().cloned(),
            _ => self.page.next.clone().map(Some),
        };
        self.wanted = turn.unwrap_or_else(|| self.page.start.clone());
        (self.selected, self.enters_at_end) = (to, by < 0 && by != isize::MIN);
    }

    /// The selection stays with its agent, wherever that has moved.
    pub fn show(&mut self, page: Page) {
        if page.start != self.wanted {
            return;
        }
        if page.start == self.page.start {
            let name = self.agent().map(|agent| &agent.name);
            let moved_to = page.agents.iter().position(|agent| Some(&agent.name) == name);
            self.selected = moved_to.unwrap_or(self.selected.min(last(&page)));
        } else {
            self.earlier.push(self.page.start.clone());
            self.earlier.retain(|start| *start < page.start);
            self.selected = if self.enters_at_end { last(&page) } else { 0 };
        }
        self.page = page;
    }
}

fn last(page: &Page) -> usize {
    page.agents.len().saturating_sub(1)
}
