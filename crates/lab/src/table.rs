//! The rows as text.

use std::fmt::Write;
use std::time::Duration;

use crate::{HERMES_VERSION, Mode, Row, Scenario};

pub(crate) const MAX_WIDTH: usize = 100;

struct Column {
    heading: [&'static str; 2],
    cell: fn(&Row) -> String,
}

const COLUMNS: &[Column] = &[
    Column { heading: ["extra", "calls"], cell: |row| grouped(row.extra_model_calls) },
    Column { heading: ["tools", "wasted"], cell: |row| grouped(row.tool_calls_thrown_away) },
    Column { heading: ["", "delivered"], cell: |row| grouped(row.delivered) },
    Column { heading: ["", "refused"], cell: |row| grouped(row.refused) },
    Column { heading: ["", "evicted"], cell: |row| grouped(row.evicted) },
    Column { heading: ["", "held"], cell: |row| grouped(row.held + row.blocked + row.returned) },
    Column { heading: STALE, cell: |row| grouped(stale(row)) },
    Column { heading: ["lost", "silently"], cell: |row| grouped(row.lost_silently) },
    Column { heading: ["senders", "heard"], cell: senders_heard },
    Column { heading: ["bytes", "injected"], cell: |row| grouped(row.bytes_injected) },
    Column { heading: ["", "delay"], cell: |row| row.steps_of_delay.map_or("-".into(), grouped) },
];

/// Shown only if there is such mail, which takes an id, a key or a time to live.
const STALE: [&str; 2] = ["", "stale"];

pub(crate) fn stale(row: &Row) -> usize {
    row.duplicates + row.superseded + row.expired
}

fn senders_heard(row: &Row) -> String {
    let heard = row.senders.iter().filter(|sender| sender.delivered > 0).count();
    format!("{heard}/{}", row.senders.len())
}

/// One table, with a section for each scenario that has rows. It holds no control character but
/// the newline, and fits 100 columns unless most of its figures have five digits or more.
pub fn table(scenarios: &[Scenario], rows: &[Row]) -> String {
    let any_stale = rows.iter().any(|row| stale(row) > 0);
    let columns: Vec<&Column> =
        COLUMNS.iter().filter(|column| any_stale || column.heading != STALE).collect();
    let cells = |row: &Row| {
        let name = row.policy.map_or(row.mode.to_string(), |policy| format!("  {policy}"));
        [name].into_iter().chain(columns.iter().map(|column| (column.cell)(row))).collect()
    };
    let heading = |line: usize| {
        let headings = columns.iter().map(|column| column.heading[line].to_owned());
        [String::new()].into_iter().chain(headings).collect()
    };
    let lines: Vec<Vec<String>> = (0..2).map(heading).chain(rows.iter().map(cells)).collect();
    let layout = Layout::fitting(&lines);

    let mut out = String::new();
    let (headings, figures) = lines.split_at(2);
    headings.iter().for_each(|line| layout.write(line, &mut out));
    let mut previous: Option<&Row> = None;
    for (row, line) in rows.iter().zip(figures) {
        previous = previous.filter(|previous| previous.scenario == row.scenario);
        if previous.is_none() {
            out += &format!("\n{}\n", title(scenarios, &row.scenario));
        }
        if row.policy.is_some() && previous.is_none_or(|previous| previous.policy.is_none()) {
            out += &format!("{}, by overflow policy:\n", row.mode);
        }
        if row.mode == Mode::LaterSteer {
            out += &later_steer_heading();
        }
        layout.write(line, &mut out);
        previous = Some(row);
    }
    out
}

pub(crate) fn later_steer_heading() -> String {
    format!("Hermes after {HERMES_VERSION}, modelled from its source and not run:\n")
}

pub(crate) struct Layout {
    widths: Vec<usize>,
    gap: usize,
}

impl Layout {
    pub fn fitting(lines: &[Vec<String>]) -> Self {
        let widest = |column: usize| lines.iter().map(|line| line[column].len()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..lines[0].len()).map(widest).collect();
        let roomy = widths.iter().sum::<usize>() + 2 * (widths.len() - 1) <= MAX_WIDTH;
        Self { widths, gap: if roomy { 2 } else { 1 } }
    }

    pub fn write(&self, line: &[String], out: &mut String) {
        let mut text = format!("{:<1$}", line[0], self.widths[0]);
        for (cell, width) in line.iter().zip(&self.widths).skip(1) {
            let _ = write!(text, "{cell:>0$}", width + self.gap);
        }
        *out += text.trim_end();
        out.push('\n');
    }
}

fn title(scenarios: &[Scenario], name: &str) -> String {
    let about = scenarios.iter().find(|scenario| scenario.name == name).map(|found| &found.about);
    match about.filter(|about| !about.is_empty()) {
        Some(about) => one_line(&format!("{name}: {about}"), MAX_WIDTH),
        None => one_line(name, MAX_WIDTH),
    }
}

/// The user's text in at most `columns`, with its control characters escaped.
pub(crate) fn one_line(text: &str, columns: usize) -> String {
    let mut shown = String::new();
    let mut width = 0;
    for c in text.chars() {
        let piece: String = match c {
            '\'' | '"' | '\\' => c.into(),
            _ => c.escape_debug().collect(),
        };
        // No character is wider than two columns.
        width += if piece.is_ascii() { piece.len() } else { 2 };
        if width > columns - "...".len() {
            return shown + "...";
        }
        shown += &piece;
    }
    shown
}

/// A number with commas between its thousands.
pub(crate) fn grouped(number: usize) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// Such as "1 run" or "1,200 runs".
pub(crate) fn counted(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// A time in the largest unit of which there are at least two.
pub(crate) fn roughly(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ ..10.0 => format!("{seconds:.1}s"),
        seconds @ ..120.0 => format!("{seconds:.0}s"),
        seconds @ ..7200.0 => format!("{:.0}m", seconds / 60.0),
        seconds @ ..172_800.0 => format!("{:.0}h", seconds / 3600.0),
        seconds => format!("{:.0}d", seconds / 86_400.0),
    }
}
