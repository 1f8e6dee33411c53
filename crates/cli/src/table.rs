//! Aligned columns of text.

use std::fmt;

use drift_guard_host::wording::text;
use unicode_width::UnicodeWidthStr;

#[derive(Clone, Copy, Debug)]
pub enum Align {
    Left,
    Right,
}

/// A heading and rows. Every cell is made safe for a terminal.
#[derive(Debug)]
pub struct Table {
    aligns: Vec<Align>,
    widths: Vec<usize>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new<'a>(columns: impl IntoIterator<Item = (&'a str, Align)>) -> Self {
        let (heading, aligns): (Vec<_>, _) =
            columns.into_iter().map(|(title, align)| (title.to_owned(), align)).unzip();
        Self {
            aligns,
            widths: heading.iter().map(|title| title.width()).collect(),
            rows: vec![heading],
        }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        let row: Vec<_> = cells.into_iter().map(|cell| text::inert(cell.as_ref())).collect();
        self.widen(row.iter().map(|cell| cell.width()));
        self.rows.push(row);
    }

    /// Makes the first columns at least this wide.
    pub fn widen(&mut self, widths: impl IntoIterator<Item = usize>) {
        self.widths.iter_mut().zip(widths).for_each(|(own, width)| *own = width.max(*own));
    }

    /// The rows so far, for a table that is printed as it grows.
    pub fn take_rows(&mut self) -> String {
        let text = self.to_string();
        self.rows.clear();
        text
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for row in &self.rows {
            let cells =
                row.iter().zip(&self.widths).zip(&self.aligns).map(|((cell, width), align)| {
                    let padding = " ".repeat(width - cell.width());
                    match align {
                        Align::Left => format!("{cell}{padding}"),
                        Align::Right => format!("{padding}{cell}"),
                    }
                });
            writeln!(f, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
        }
        Ok(())
    }
}
