//! What each key does, and the line that says so.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use drift_guard_core::Fate;
use drift_guard_host::wording::amendment;

use super::errand::Errand;
use super::history::Entry;
use super::view::{Mode, Pane, Request, View};
use crate::Error;

/// The way out comes first, since a narrow screen shows only the first few.
pub fn hints(view: &View) -> &'static [&'static str] {
    match (&view.mode, view.pane) {
        (Mode::Browsing, Pane::Agents) => {
            &["q to leave", "↑↓ select", "Tab log", "Enter details", "s send a message"]
        }
        (Mode::Browsing, Pane::Log) => {
            &["q to leave", "↑↓ select", "Tab agents", "Enter read", "c cancel", "End newest"]
        }
        (Mode::ReadingAgent(_), _) => &["Esc back", "q to leave", "↑↓ scroll", "s send a message"],
        (Mode::ReadingMessage(_), _) => &["Esc back", "q to leave", "↑↓ scroll", "c cancel"],
        (Mode::Writing { .. }, _) => &["Esc back", "Enter send", "Ctrl-J new line", "Ctrl-U clear"],
        (Mode::Confirming(_), _) => &["n keep it", "y cancel it"],
    }
}

pub fn handle(view: &mut View, event: &Event) {
    let is_writing = matches!(view.mode, Mode::Writing { .. });
    match event {
        Event::Paste(text) if is_writing && !view.is_sending() => view.draft.insert(text),
        Event::Key(key) if !key.is_release() => {
            view.outcome = None;
            match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
                (KeyCode::Char('c'), true) => view.is_leaving = true,
                _ if is_writing => write(view, *key),
                (KeyCode::Char('d'), true) | (KeyCode::Char('q' | 'Q'), _) => {
                    view.is_leaving = true;
                }
                (KeyCode::Char(_), true) => {}
                (code, _) => match view.mode {
                    Mode::Browsing => browse(view, code),
                    Mode::Confirming(_) => confirm(view, code),
                    _ => read(view, code),
                },
            }
        }
        _ => {}
    }
}

fn browse(view: &mut View, code: KeyCode) {
    let agent = view.roster.agent().map(|agent| agent.name.clone());
    match (code, view.pane) {
        (KeyCode::Esc, _) => view.is_leaving = true,
        (KeyCode::Tab | KeyCode::BackTab, Pane::Agents) => view.pane = Pane::Log,
        (KeyCode::Tab | KeyCode::BackTab, Pane::Log) => view.pane = Pane::Agents,
        (KeyCode::Char('s'), _) => enter(view, agent.map(|to| Mode::Writing { to })),
        (KeyCode::Enter, Pane::Agents) => enter(view, agent.map(Mode::ReadingAgent)),
        (KeyCode::Enter, Pane::Log) => {
            enter(view, view.history.entry().cloned().map(Mode::ReadingMessage));
        }
        (KeyCode::Char('c'), Pane::Log) => {
            if let Some(entry) = view.history.entry().cloned() {
                offer_to_cancel(view, entry);
            }
        }
        (_, Pane::Agents) => {
            let Some(by) = step(code, view.agents_scroll.height) else { return };
            let before = view.roster.wanted.clone();
            view.roster.step(by);
            if view.roster.wanted != before {
                view.requests.push(Request::Page(view.roster.wanted.clone()));
            }
        }
        (_, Pane::Log) => {
            let Some(by) = step(code, view.log_scroll.height) else { return };
            view.history.step(by);
        }
    }
}

fn enter(view: &mut View, mode: Option<Mode>) {
    (view.mode, view.text_scroll.top) = (mode.unwrap_or(Mode::Browsing), 0);
}

fn read(view: &mut View, code: KeyCode) {
    match (code, &view.mode) {
        (KeyCode::Esc | KeyCode::Enter, _) => view.mode = Mode::Browsing,
        (KeyCode::Char('s'), Mode::ReadingAgent(to)) => {
            view.mode = Mode::Writing { to: to.clone() }
        }
        (KeyCode::Char('c'), Mode::ReadingMessage(entry)) => {
            offer_to_cancel(view, view.latest(entry).clone());
        }
        _ => {
            let by = step(code, view.text_scroll.height).unwrap_or(0);
            view.text_scroll.top = view.text_scroll.top.saturating_add_signed(by);
        }
    }
}

fn write(view: &mut View, key: KeyEvent) {
    let Mode::Writing { to } = &view.mode else { return };
    match (key.code, key.modifiers) {
        (KeyCode::Esc, _) => view.mode = Mode::Browsing,
        // A send that succeeds empties the draft, and would take later edits with it.
        _ if view.is_sending() => {}
        (KeyCode::Char('j'), KeyModifiers::CONTROL) => view.draft.insert("\n"),
        (KeyCode::Enter, _) => {
            let (text, id) = (view.draft.text().to_owned(), view.draft.id());
            view.start_errand(Errand::Send { agent: to.clone(), text, id });
        }
        _ => view.draft.edit(&Event::Key(key)),
    }
}

fn offer_to_cancel(view: &mut View, entry: Entry) {
    match entry.fate {
        _ if view.errand.is_some() => {}
        // The store decides, as a message in flight may be pending again by now.
        Fate::Pending | Fate::InFlight => view.mode = Mode::Confirming(entry),
        fate => view.outcome = Some(Err(Error::Failed(amendment::too_late(entry.seq, fate)))),
    }
}

fn confirm(view: &mut View, code: KeyCode) {
    if let Mode::Confirming(entry) = std::mem::replace(&mut view.mode, Mode::Browsing)
        && matches!(code, KeyCode::Char('y' | 'Y'))
    {
        let Entry { agent, seq, sent_at, .. } = entry;
        view.start_errand(Errand::Cancel { agent, seq, sent_at });
    }
}

/// How many lines a key moves by.
fn step(code: KeyCode, height: usize) -> Option<isize> {
    let screenful = height.max(1) as isize;
    Some(match code {
        KeyCode::Up | KeyCode::Char('k') => -1,
        KeyCode::Down | KeyCode::Char('j') => 1,
        KeyCode::PageUp => -screenful,
        KeyCode::PageDown | KeyCode::Char(' ') => screenful,
        KeyCode::Home | KeyCode::Char('g') => isize::MIN,
        KeyCode::End | KeyCode::Char('G') => isize::MAX,
        _ => return None,
    })
}
