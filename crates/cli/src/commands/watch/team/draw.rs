//! The screen's parts, and where each goes.

use drift_guard_host::wording::text;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Color, Stylize};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::Widget;
use unicode_width::UnicodeWidthStr;

use super::columns::keep_end;
use super::view::{Mode, Pane, View};
use super::{keys, panes};

/// Below this many rows, only the pane that has the keys is shown.
const ROWS_FOR_BOTH: u16 = 9;
const MAX_NOTICE_ROWS: usize = 3;

/// Returns where the cursor is, if the person is typing.
pub fn draw(frame: &mut Buffer, view: &mut View) -> Option<Position> {
    let (mut area, mut cursor) = (frame.area, None);
    let width = usize::from(area.width);
    // On a screen of one row, what is typed matters more than the keys.
    if area.height > 1 || matches!(view.mode, Mode::Browsing) {
        hints(view, width).render(take_bottom(&mut area, 1), frame);
    }
    match &view.mode {
        Mode::Writing { to } => {
            cursor = Some(draw_draft(frame, take_bottom(&mut area, 1), view, to))
        }
        Mode::Confirming(entry) => {
            let [_, _, to, seq, .., summary] = &entry.cells;
            let question = format!("Cancel message {seq} to {to}? {summary}");
            let question = text::clip(&question, width).into_owned().yellow().bold();
            question.render(take_bottom(&mut area, 1), frame);
        }
        _ => {}
    }
    let notices = notices(view, width);
    (&notices).render(take_bottom(&mut area, notices.height() as u16), frame);

    match &view.mode {
        Mode::ReadingAgent(name) => {
            let agent = view.roster.page.agents.iter().find(|agent| agent.name == *name);
            let details = agent.map_or("It is no longer in the list.", |agent| &agent.details);
            panes::text(frame, area, "Agent", details, &mut view.text_scroll);
        }
        Mode::ReadingMessage(entry) => {
            let message = view.latest(entry).in_full();
            panes::text(frame, area, "Message", &message, &mut view.text_scroll);
        }
        _ if area.height >= ROWS_FOR_BOTH => {
            // The title, the heading and a blank line come on top of the agents.
            let wanted = view.roster.page.agents.len().max(1) as u16 + 3;
            let for_log = area.height - wanted.min(area.height / 2);
            panes::log(frame, take_bottom(&mut area, for_log), view);
            take_bottom(&mut area, 1);
            panes::agents(frame, area, view);
        }
        _ if view.pane == Pane::Agents => panes::agents(frame, area, view),
        _ => panes::log(frame, area, view),
    }
    cursor
}

fn take_bottom(area: &mut Rect, rows: u16) -> Rect {
    let height = rows.min(area.height);
    area.height -= height;
    Rect { y: area.bottom(), height, ..*area }
}

/// As many whole hints as fit.
fn hints(view: &View, width: usize) -> Line<'static> {
    let mut shown = String::new();
    for hint in keys::hints(view) {
        let gap = if shown.is_empty() { "" } else { " · " };
        if !shown.is_empty() && shown.width() + gap.width() + hint.width() > width {
            break;
        }
        shown.extend([gap, hint]);
    }
    Line::from(shown.cyan())
}

fn notices(view: &View, width: usize) -> Text<'static> {
    let stale = view.staleness().map(|why| (format!("out of date: {why}"), Color::Red));
    let errand = view.errand.as_ref().map(|errand| (format!("{errand}…"), Color::Yellow));
    let outcome = view.outcome.as_ref().map(|outcome| match outcome {
        Ok(done) => (done.clone(), Color::Green),
        Err(error) => (error.to_string(), Color::Red),
    });
    let mut lines = Vec::new();
    for (notice, colour) in [stale, errand, outcome].into_iter().flatten() {
        let notice = text::inert(&text::mask_urls(&notice));
        let mut rows = textwrap::wrap(&notice, width.max(1));
        if rows.len() > MAX_NOTICE_ROWS {
            let rest = rows.split_off(MAX_NOTICE_ROWS - 1).join(" ");
            rows.push(text::clip(&rest, width).into_owned().into());
        }
        lines.extend(rows.into_iter().map(|row| Line::from(row.into_owned().fg(colour))));
    }
    lines.into()
}

/// One line, which scrolls to keep the cursor in sight.
fn draw_draft(frame: &mut Buffer, area: Rect, view: &View, to: &str) -> Position {
    let width = usize::from(area.width);
    let prompt = format!("To {}: ", text::clip(&text::inert(to), width / 3));
    let room = width.saturating_sub(prompt.width());
    let (before, after) = view.draft.halves();
    let (before, after) = (text::inert(before), text::inert(after));
    let before = keep_end(&before, room.saturating_sub(after.width().min(room / 3).max(1)));
    let after = text::clip(&after, room.saturating_sub(before.width()));
    let cursor = (prompt.width() + before.width()).min(width.saturating_sub(1));
    Line::from(vec![prompt.bold(), before.into(), Span::raw(after)]).render(area, frame);
    Position::new(area.x + cursor as u16, area.y)
}
