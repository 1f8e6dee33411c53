//! The files that an evaluation leaves.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::Report;
use super::episode::Run;
use super::plot::Plot;
use crate::{Error, Result};

const RUNS: &str = "runs.jsonl";
pub(super) const JSON: &str = "report.json";
const PLOT: &str = "report.svg";

/// The files that describe the latest evaluation alone. All can be made again from the replies.
///
/// They are left as they are until a run has ended, so that a mistyped flag costs nothing.
pub(super) struct Folder {
    path: PathBuf,
    runs: Option<File>,
}

impl Folder {
    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), runs: None }
    }

    pub fn add(&mut self, run: &Run) -> Result<()> {
        let path = self.path.join(RUNS);
        let fail = |error| Error::file(&path, error);
        let file = match self.runs.take() {
            Some(file) => file,
            None => self.remove_report().and_then(|()| File::create(&path).map_err(fail))?,
        };
        let line = serde_json::to_string(run).map_err(|error| fail(error.into()))? + "\n";
        self.runs.insert(file).write_all(line.as_bytes()).map_err(fail)
    }

    /// If this evaluation is killed, an earlier one's report must not pass for its own.
    fn remove_report(&self) -> Result<()> {
        for stale in [JSON, PLOT].map(|name| self.path.join(name)) {
            match fs::remove_file(&stale) {
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    return Err(Error::file(&stale, error));
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub fn finish(self, report: &Report) -> Result<()> {
        if self.runs.is_none() {
            return Ok(());
        }
        let json = serde_json::to_string_pretty(report).map(|json| json + "\n");
        for (name, text) in [(JSON, json.map_err(Into::into)), (PLOT, Plot::of(report).svg())] {
            let path = self.path.join(name);
            let written = text.and_then(|text| Ok(fs::write(&path, text)?));
            written.map_err(|error| Error::file(&path, error))?;
        }
        Ok(())
    }
}
