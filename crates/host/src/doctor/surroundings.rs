//! The program, the store and the directory that `doctor` was started with.

use std::path::{Path, PathBuf};

use drift_guard_store::default_location;

use crate::error::Result;
use crate::install::{current_directory, locate};

/// Examines what a command in the current directory would meet.
#[derive(Debug)]
pub struct Doctor {
    /// The path of this program.
    pub(super) program: String,
    pub(super) store: Option<String>,
    pub(super) config: Option<PathBuf>,
    pub(super) directory: PathBuf,
}

impl Doctor {
    /// `store` and `config` are the flags of that name.
    pub fn new(called_as: &Path, store: Option<&str>, config: Option<&Path>) -> Result<Self> {
        Ok(Self {
            program: locate(called_as)?,
            store: store.map(String::from),
            config: config.map(PathBuf::from),
            directory: current_directory()?,
        })
    }

    pub(super) fn location(&self) -> Result<String> {
        Ok(self.store.clone().map_or_else(default_location, Ok)?)
    }
}
