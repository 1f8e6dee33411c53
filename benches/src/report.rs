//! Tables, and their way into `docs/benchmarks.md`.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, fs};

use criterion::Criterion;

use crate::{Contest, Plot, Timings};

/// Where a benchmark's contests and tables go.
pub struct Report {
    criterion: Option<Criterion>,
    writes_docs: bool,
}

impl Report {
    pub(crate) fn interleaved(writes_docs: bool) -> Self {
        Self { criterion: None, writes_docs }
    }

    pub(crate) fn under_criterion() -> Self {
        let criterion = Criterion::default()
            .sample_size(10)
            .warm_up_time(Duration::from_millis(200))
            .measurement_time(Duration::from_secs(1));
        Self { criterion: Some(criterion.configure_from_args()), writes_docs: false }
    }

    /// Whether tables are wanted. Under criterion they are not.
    pub fn has_tables(&self) -> bool {
        self.criterion.is_none()
    }

    /// Runs a contest. Criterion prints its own results, so under it there are none here.
    pub fn time(&mut self, contest: Contest<'_>) -> Option<Timings> {
        match &mut self.criterion {
            Some(criterion) => {
                contest.run_under(criterion);
                None
            }
            None => Some(contest.interleave()),
        }
    }

    /// Prints a table, and writes it between `<!-- section -->` and `<!-- end -->` in the docs.
    pub fn table(&self, section: &str, table: &Table) {
        if self.has_tables() {
            println!("\n{section}\n\n{table}");
        }
        if self.writes_docs {
            let path = docs().join("benchmarks.md");
            let page = fs::read_to_string(&path).expect("docs/benchmarks.md is readable");
            let page = replace_section(&page, section, &table.to_string());
            fs::write(
                path,
                page.unwrap_or_else(|| panic!("docs/benchmarks.md has no section {section}")),
            )
            .expect("docs/benchmarks.md is writable");
        }
    }

    /// Draws a plot, and writes it to `docs/plots/NAME.svg`.
    pub fn plot(&self, name: &str, plot: &Plot) {
        if !self.has_tables() {
            return;
        }
        let svg = plot.to_svg().expect("the plot can be drawn");
        if self.writes_docs {
            fs::write(docs().join(format!("plots/{name}.svg")), svg)
                .expect("docs/plots is writable");
        }
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Report").field("writes_docs", &self.writes_docs).finish_non_exhaustive()
    }
}

fn docs() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs")
}

fn replace_section(page: &str, section: &str, content: &str) -> Option<String> {
    let opening = format!("<!-- {section} -->\n");
    let (before, rest) = page.split_once(&opening)?;
    let after = &rest[rest.find("<!-- end -->")?..];
    Some(format!("{before}{opening}{content}{after}"))
}

/// A Markdown table.
#[derive(Debug)]
pub struct Table(Vec<Vec<String>>);

impl Table {
    /// A table with these column headings.
    pub fn new(headings: impl IntoIterator<Item = impl ToString>) -> Self {
        let mut table = Self(Vec::new());
        table.row(headings);
        table.row(vec!["---"; table.0[0].len()]);
        table
    }

    /// Adds a row.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl ToString>) {
        self.0.push(cells.into_iter().map(|cell| cell.to_string()).collect());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|row| writeln!(f, "| {} |", row.join(" | ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_section_is_replaced() {
        let page = "<!-- a -->\nold\n<!-- end -->\ntext\n<!-- b -->\nold\n<!-- end -->\n";
        let table = Table::new(["x"]).to_string();
        assert_eq!(
            replace_section(page, "a", &table).unwrap(),
            page.replacen("old\n", "| x |\n| --- |\n", 1)
        );
        assert_eq!(replace_section(page, "c", &table), None);
    }
}
