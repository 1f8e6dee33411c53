//! Fitting a table to the screen. A cell that is cut ends in `…`, and a column that is left out is
//! counted.

use std::cmp::Reverse;

use drift_guard_host::wording::text;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub const GAP: usize = 2;

#[derive(Clone, Copy)]
pub enum Fit {
    /// Never cut.
    Word,
    /// Never cut, and aligned to the right.
    Number,
    /// Cut to no less than this width.
    KeepStart(usize),
    /// Likewise, for a text whose end says most.
    KeepEnd(usize),
}

pub struct Column {
    pub title: &'static str,
    pub fit: Fit,
    /// The lowest is left out first.
    pub worth: u8,
}

impl Column {
    pub const fn new(title: &'static str, fit: Fit, worth: u8) -> Self {
        Self { title, fit, worth }
    }

    /// `cell`, cut or padded to `width`.
    pub fn fill(&self, cell: &str, width: usize) -> String {
        let cell = match self.fit {
            Fit::KeepEnd(_) => keep_end(cell, width),
            _ => text::clip(cell, width).into_owned(),
        };
        let padding = " ".repeat(width.saturating_sub(cell.width()));
        if let Fit::Number = self.fit { padding + &cell } else { cell + &padding }
    }
}

/// The width of each column within `room`, or `None` if it is left out.
pub fn widths<const N: usize>(
    columns: &[Column; N],
    rows: &[[&str; N]],
    room: usize,
) -> [Option<usize>; N] {
    let whole: [usize; N] = std::array::from_fn(|at| {
        rows.iter().map(|row| row[at].width()).fold(columns[at].title.width(), usize::max)
    });
    let least = |at: usize| match columns[at].fit {
        Fit::Word | Fit::Number => whole[at],
        Fit::KeepStart(least) | Fit::KeepEnd(least) => least.min(whole[at]),
    };
    let mut by_worth: [usize; N] = std::array::from_fn(|at| at);
    by_worth.sort_by_key(|at| Reverse(columns[*at].worth));

    let (mut widths, mut left) = ([None; N], room);
    for (rank, at) in by_worth.into_iter().enumerate() {
        let (width, gap) = if rank == 0 { (least(at).min(room), 0) } else { (least(at), GAP) };
        let Some(rest) = left.checked_sub(width + gap) else { break };
        (widths[at], left) = (Some(width), rest);
    }
    // The rest is shared in proportion to the least widths.
    for _ in 0..left {
        let cut = (0..N).filter_map(|at| Some((at, widths[at].filter(|it| *it < whole[at])?)));
        let Some((at, width)) = cut.min_by_key(|(at, width)| width * 100 / least(*at)) else {
            break;
        };
        widths[at] = Some(width + 1);
    }
    widths
}

/// As much of the end of `line` as fits in `columns`, after an ellipsis if that is not all.
pub fn keep_end(line: &str, columns: usize) -> String {
    if line.width() <= columns {
        return line.into();
    }
    let mut used = 0;
    let fitting = line.char_indices().rev().take_while(|(_, c)| {
        used += c.width().unwrap_or(0);
        used < columns
    });
    format!("…{}", &line[fitting.last().map_or(line.len(), |(at, _)| at)..])
}
