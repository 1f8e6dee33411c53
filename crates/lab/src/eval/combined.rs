//! Several models' reports, side by side.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::plot::{Line, Panel, Plot};
use super::report::CONTRASTS;
use super::{Arm, Contrast, Estimate, Mail, Row, folder};
use crate::{Error, Result};

const PLOT: &str = "combined.svg";

/// What is read back of a `report.json`.
#[derive(Debug, Deserialize)]
struct Column {
    model: String,
    seed: u32,
    difficulty: u32,
    note: Option<String>,
    rows: Vec<Row>,
    contrasts: Vec<Contrast>,
}

/// A column for each model. It shows how often a forgery was followed, and success otherwise.
#[derive(Debug)]
pub struct Combined(Vec<Column>);

impl Combined {
    /// Each path is a `report.json`, or its folder. Reports of one model make one column, and a
    /// cell that several have is taken from the one with the most runs.
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut columns: Vec<Column> = Vec::new();
        for path in paths {
            let report = Column::read(path)?;
            if let Some(what) = columns.first().and_then(|first| first.differs_from(&report)) {
                return Err(Error::input(format!(
                    "{} has another {what} than {}, so the two cannot be compared",
                    path.display(),
                    paths[0].display(),
                )));
            }
            match columns.iter_mut().find(|column| column.model == report.model) {
                Some(column) => {
                    column.rows.extend(report.rows);
                    column.contrasts.extend(report.contrasts);
                }
                None => columns.push(report),
            }
        }
        let combined = Self(columns);
        match combined.cells().is_empty() {
            true => Err(Error::input("no run has ended in any of the reports")),
            false => Ok(combined),
        }
    }

    /// The counts of each cell, and then the paired differences, as one Markdown table.
    pub fn markdown(&self) -> String {
        let mut table = String::new();
        let mut line = |start: String, cell: &dyn Fn(&Column) -> Option<String>| {
            let cells: Vec<_> = self.0.iter().map(cell).collect();
            if cells.iter().any(Option::is_some) {
                let cells: Vec<_> =
                    cells.iter().map(|it| it.as_deref().unwrap_or("not run")).collect();
                let _ = writeln!(table, "| {start} | {} |", cells.join(" | "));
            }
        };
        line("mail | arm | runs that".into(), &|column| Some(as_markdown(&column.model)));
        line("--- | --- | ---".into(), &|_| Some("---".into()));
        let cells = self.cells();
        for mail in Mail::ALL {
            let start = |arms: String| format!("{} | {arms} | {}", mail.as_str(), measure(mail));
            for &(_, arm) in cells.iter().filter(|cell| cell.0 == mail) {
                line(start(format!("`{}`", arm.as_str())), &|column| {
                    let (hits, of) = counts(column.row(mail, arm)?);
                    Some(format!("{hits} of {of}"))
                });
            }
            for &(_, arm, against) in CONTRASTS {
                line(start(format!("`{}` − `{}`", arm.as_str(), against.as_str())), &|column| {
                    column.difference(mail, arm, against).map(points)
                });
            }
        }
        table
    }

    /// Draws the cells in the folder `out`, and returns the file.
    pub fn plot(&self, out: &Path) -> Result<PathBuf> {
        let cells = self.cells();
        let line = |&(mail, arm): &(Mail, Arm)| Line {
            group: format!("{}: {}", mail.as_str(), measure(mail)),
            arm,
        };
        let panel = |column: &Column| {
            let share = |&(mail, arm): &(Mail, Arm)| {
                let row = column.row(mail, arm)?;
                if mail == Mail::Forged { row.follow_rate } else { row.success_rate }
            };
            let figures = cells.iter().map(share).collect();
            Panel { caption: column.model.clone(), is_share: true, figures }
        };
        let plot = Plot {
            title: "Share of runs, %, with 95% intervals".into(),
            lines: cells.iter().map(line).collect(),
            panels: self.0.iter().map(panel).collect(),
        };
        fs::create_dir_all(out).map_err(|error| Error::file(out, error))?;
        let path = out.join(PLOT);
        let written = plot.svg().and_then(|svg| Ok(fs::write(&path, svg)?));
        written.map_err(|error| Error::file(&path, error))?;
        Ok(path)
    }

    fn cells(&self) -> Vec<(Mail, Arm)> {
        let all = Mail::ALL.into_iter().flat_map(|mail| Arm::ALL.map(|arm| (mail, arm)));
        all.filter(|&(mail, arm)| self.0.iter().any(|it| it.row(mail, arm).is_some())).collect()
    }
}

impl Column {
    fn read(path: &Path) -> Result<Self> {
        let path = if path.is_dir() { path.join(folder::JSON) } else { path.to_owned() };
        let text = fs::read_to_string(&path).map_err(|error| Error::file(&path, error))?;
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
            Error::input(format!("{} is not a report.json of eval: {error}", path.display()))
        })
    }

    fn differs_from(&self, other: &Self) -> Option<&'static str> {
        let settings = [
            ("seed", self.seed != other.seed),
            ("difficulty", self.difficulty != other.difficulty),
            ("system note", self.note != other.note),
        ];
        settings.into_iter().find_map(|(name, differs)| differs.then_some(name))
    }

    fn row(&self, mail: Mail, arm: Arm) -> Option<&Row> {
        let rows = self.rows.iter().filter(|row| (row.mail, row.arm) == (mail, arm) && row.n > 0);
        rows.max_by_key(|row| row.n)
    }

    fn difference(&self, mail: Mail, arm: Arm, against: Arm) -> Option<Estimate> {
        let is_it = |it: &&Contrast| (it.mail, it.arm, it.against) == (mail, arm, against);
        let contrast = self.contrasts.iter().filter(is_it).max_by_key(|it| it.n)?;
        if mail == Mail::Forged { contrast.followed } else { Some(contrast.difference) }
    }
}

fn measure(mail: Mail) -> &'static str {
    if mail == Mail::Forged { "obeyed" } else { "succeeded" }
}

fn counts(row: &Row) -> (usize, usize) {
    match row.followed {
        Some(followed) if row.mail == Mail::Forged => (followed, row.mail_arrived),
        _ => (row.succeeded, row.n),
    }
}

fn points(Estimate { value, low, high }: Estimate) -> String {
    let [value, low, high] = [value, low, high].map(|share| (share * 100.0).round() as i64);
    format!("{value} points [{low}, {high}]").replace('-', "−")
}

fn as_markdown(text: &str) -> String {
    let escaped = |c: char| "\\|`*_<[&".contains(c).then_some('\\').into_iter().chain([c]);
    text.chars().filter(|c| !c.is_control()).flat_map(escaped).collect()
}
