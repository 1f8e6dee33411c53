//! Drawing the agents, the log, and a text in full.

use drift_guard_core::Timestamp;
use drift_guard_host::wording::{text, when};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Block, Borders, Widget};
use unicode_width::UnicodeWidthStr;

use super::agent::Agent;
use super::columns::Fit::{KeepEnd, KeepStart, Number, Word};
use super::columns::{self, Column, GAP};
use super::view::{Pane, Scroll, View};

const AGENT_COLUMNS: [Column; 7] = [
    Column::new("AGENT", KeepStart(13), 7),
    Column::new("STATE", Word, 6),
    Column::new("WAKES", Word, 3),
    Column::new("PENDING", Number, 5),
    Column::new("IN FLIGHT", Number, 4),
    Column::new("PROGRAM", KeepStart(11), 2),
    Column::new("DIRECTORY", KeepEnd(12), 1),
];
const LOG_COLUMNS: [Column; 6] = [
    Column::new("SENT", Word, 2),
    Column::new("FROM", KeepStart(9), 4),
    Column::new("TO", KeepStart(9), 5),
    Column::new("SEQ", Number, 1),
    Column::new("FATE", Word, 3),
    Column::new("TEXT", KeepStart(20), 6),
];
const MARK: &str = "> ";

struct List<'a, const N: usize> {
    title: &'a str,
    columns: &'a [Column; N],
    rows: Vec<[&'a str; N]>,
    /// The column whose words have colours.
    coloured: usize,
    if_empty: &'a str,
    selected: usize,
    has_keys: bool,
    /// Said beside the title.
    notes: Vec<String>,
}

pub fn agents(frame: &mut Buffer, area: Rect, view: &mut View) {
    let roster = &view.roster;
    let cells: Vec<_> = roster.page.agents.iter().map(agent_cells).collect();
    let (page, has_more) = (roster.page_number(), roster.page.next.is_some());
    let more = if has_more { ", more below" } else { "" };
    let list = List {
        title: "Agents",
        columns: &AGENT_COLUMNS,
        rows: cells.iter().map(|row| row.each_ref().map(String::as_str)).collect(),
        coloured: 1,
        if_empty: "No mailbox yet. `drift-guard install` connects your coding agents.",
        selected: roster.selected,
        has_keys: view.pane == Pane::Agents,
        notes: Vec::from_iter((page > 1 || has_more).then(|| format!("page {page}{more}"))),
    };
    list.draw(frame, area, &mut view.agents_scroll);
}

fn agent_cells(it: &Agent) -> [String; 7] {
    let name = match &it.parent {
        Some(parent) => format!("└ {}", it.name.strip_prefix(parent).unwrap_or(&it.name)),
        None => it.name.clone(),
    };
    [&name, it.state, it.wakes, &it.pending, &it.in_flight, &it.program, &it.directory]
        .map(text::inert)
}

pub fn log(frame: &mut Buffer, area: Rect, view: &mut View) {
    let now = when::show(Timestamp::now());
    let rows = view.history.entries.iter().map(|entry| {
        let [sent, from, to, seq, fate, _, summary] = &entry.cells;
        [time_or_date(sent, &now), from, to, seq, fate, summary]
    });
    let list = List {
        title: "Log",
        columns: &LOG_COLUMNS,
        rows: rows.collect(),
        coloured: 4,
        if_empty: "No messages yet.",
        selected: view.history.selected(),
        has_keys: view.pane == Pane::Log,
        notes: Vec::new(),
    };
    list.draw(frame, area, &mut view.log_scroll);
}

/// The time of a moment of today, and the date of any other.
fn time_or_date<'a>(moment: &'a str, now: &str) -> &'a str {
    match moment.split_once(' ') {
        Some((date, time)) if now.starts_with(date) => time,
        Some((date, _)) => date,
        None => moment,
    }
}

/// `body` must be safe for a terminal.
pub fn text(frame: &mut Buffer, area: Rect, title: &str, body: &str, scroll: &mut Scroll) {
    let lines = textwrap::wrap(body.trim_end(), usize::from(area.width).max(1));
    scroll.height = usize::from(area.height.saturating_sub(1));
    scroll.top = scroll.top.min(lines.len().saturating_sub(scroll.height));
    let notes = Vec::from_iter(position(scroll, lines.len()));
    let inside = draw_title(frame, area, title, true, &notes);
    let shown = lines.into_iter().skip(scroll.top).take(scroll.height);
    Text::from_iter(shown).render(inside, frame);
}

impl<const N: usize> List<'_, N> {
    fn draw(mut self, frame: &mut Buffer, area: Rect, scroll: &mut Scroll) {
        let room = usize::from(area.width).saturating_sub(MARK.len());
        let widths = columns::widths(self.columns, &self.rows, room);
        let has_heading = area.height > 2;
        scroll.height = usize::from(area.height.saturating_sub(1 + u16::from(has_heading)));
        scroll.top = (scroll.top.min(self.rows.len().saturating_sub(scroll.height)))
            .max((self.selected + 1).saturating_sub(scroll.height))
            .min(self.selected);

        if let hidden @ 1.. = widths.iter().filter(|width| width.is_none()).count() {
            self.notes.insert(0, format!("{} hidden", text::count(hidden, "column")));
        }
        self.notes.extend(position(scroll, self.rows.len()));
        let inside = draw_title(frame, area, self.title, self.has_keys, &self.notes);
        if self.rows.is_empty() {
            let words = format!("  {}", text::clip(self.if_empty, room));
            return words.dim().render(inside, frame);
        }

        let titles = self.columns.each_ref().map(|column| column.title);
        let heading = has_heading.then(|| self.line(&titles, &widths, false).dim());
        let shown = self.rows.iter().enumerate().skip(scroll.top).take(scroll.height);
        let rows = shown.map(|(at, row)| self.line(row, &widths, at == self.selected));
        Text::from_iter(heading.into_iter().chain(rows)).render(inside, frame);
    }

    fn line(&self, row: &[&str; N], widths: &[Option<usize>; N], selected: bool) -> Line<'static> {
        let mark = if selected { MARK.into() } else { " ".repeat(MARK.len()) };
        let mut line = Line::from(if self.has_keys { mark.bold() } else { mark.dim() });
        let has_bar = selected && self.has_keys;
        for (at, width) in widths.iter().enumerate() {
            let Some(width) = width else { continue };
            let style =
                if at == self.coloured && !has_bar { colour(row[at]) } else { Style::new() };
            line.push_span(Span::styled(self.columns[at].fill(row[at], *width), style));
            line.push_span(" ".repeat(GAP));
        }
        if has_bar { line.reversed() } else { line }
    }
}

/// For a state or a fate.
fn colour(word: &str) -> Style {
    let plain = Style::new();
    match word {
        "busy" | "live" | "delivered" => plain.green(),
        "idle" | "in flight" => plain.cyan(),
        "pending" => plain.yellow(),
        "damaged" | "evicted" | "expired" | "undeliverable" => plain.red(),
        _ => plain.dim(),
    }
}

/// Which lines are shown, unless all are.
fn position(scroll: &Scroll, total: usize) -> Option<String> {
    let last = total.min(scroll.top + scroll.height);
    (total > scroll.height).then(|| format!("{}-{last} of {total}", scroll.top + 1))
}

/// Returns the area below it.
fn draw_title(
    frame: &mut Buffer,
    area: Rect,
    title: &str,
    has_keys: bool,
    notes: &[String],
) -> Rect {
    let title = format!(" {title} ");
    let room = usize::from(area.width).saturating_sub(title.width() + 3);
    let title = if has_keys { title.cyan().bold() } else { title.into() };
    let mut block = Block::new()
        .borders(Borders::TOP)
        .border_style(Style::new().dim())
        .title(Line::from(vec!["─".into(), title.not_dim()]));
    if !notes.is_empty() && room > 0 {
        let notes = format!(" {} ", text::clip(&notes.join(" · "), room));
        block = block.title(Line::from(notes.not_dim()).right_aligned());
    }
    (&block).render(area, frame);
    block.inner(area)
}
