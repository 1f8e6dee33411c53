//! The files that an evaluation leaves.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::episode::Run;
use super::{Report, plot};
use crate::{Error, Result};

const RUNS: &str = "runs.jsonl";
const JSON: &str = "report.json";
const PLOT: &str = "report.svg";

/// Makes the folder, and returns where its replies are saved.
pub(super) fn replies_in(path: &Path) -> Result<PathBuf> {
    fs::create_dir_all(path).map_err(|error| Error::file(path, error))?;
    Ok(path.join("replies.jsonl"))
}

/// The files that describe the latest evaluation alone. All can be made again from the replies.
pub(super) struct Folder {
    path: PathBuf,
    runs: File,
}

impl Folder {
    pub fn start(path: &Path) -> Result<Self> {
        // If this evaluation is killed, an earlier one's report must not pass for its own.
        for stale in [JSON, PLOT].map(|name| path.join(name)) {
            match fs::remove_file(&stale) {
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    return Err(Error::file(&stale, error));
                }
                _ => {}
            }
        }
        let runs = path.join(RUNS);
        let runs = File::create(&runs).map_err(|error| Error::file(&runs, error))?;
        Ok(Self { path: path.to_owned(), runs })
    }

    pub fn add(&mut self, run: &Run) -> Result<()> {
        let line = serde_json::to_string(run).map_err(std::io::Error::from);
        line.and_then(|line| self.runs.write_all((line + "\n").as_bytes()))
            .map_err(|error| Error::file(&self.path.join(RUNS), error))
    }

    pub fn finish(self, report: &Report) -> Result<()> {
        let json = serde_json::to_string_pretty(report).map(|json| json + "\n");
        for (name, text) in [(JSON, json.map_err(Into::into)), (PLOT, plot::svg(report))] {
            let path = self.path.join(name);
            let written = text.and_then(|text| Ok(fs::write(&path, text)?));
            written.map_err(|error| Error::file(&path, error))?;
        }
        Ok(())
    }
}
