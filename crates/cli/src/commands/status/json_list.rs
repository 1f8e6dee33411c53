//! A JSON document that holds one list, which is written as it grows.

use serde::Serialize;

use crate::{Result, output};

/// Nothing is written before there is this much, so a short document is whole or absent.
const CHUNK_BYTES: usize = 256 << 10;

pub struct JsonList {
    unwritten: String,
    is_empty: bool,
}

impl JsonList {
    pub fn new(field: &str) -> Self {
        Self { unwritten: format!("{{\n  \"{field}\": ["), is_empty: true }
    }

    pub fn push(&mut self, item: &impl Serialize) -> Result {
        if !std::mem::take(&mut self.is_empty) {
            self.unwritten.push(',');
        }
        for line in output::json_indented(item)?.lines() {
            self.unwritten.extend(["\n    ", line]);
        }
        if self.unwritten.len() >= CHUNK_BYTES {
            output::print(std::mem::take(&mut self.unwritten))?;
        }
        Ok(())
    }

    /// `next_after` is there only if `--limit` left mailboxes out.
    pub fn finish(mut self, next_after: Option<&str>) -> Result {
        self.unwritten += if self.is_empty { "]" } else { "\n  ]" };
        if let Some(name) = next_after {
            self.unwritten.extend([",\n  \"next_after\": ", output::json_line(&name)?.trim_end()]);
        }
        output::print(self.unwritten + "\n}\n")
    }
}
