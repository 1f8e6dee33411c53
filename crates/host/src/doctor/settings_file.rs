//! One of an agent's settings files, read as strictly as the agent reads it.

use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use serde_json::Value;

use super::finding::Report;
use crate::install::{file, json, servers};

const BYTE_ORDER_MARK: char = '\u{feff}';

/// What an agent takes in a file, besides plain JSON.
#[derive(Clone, Copy, Debug)]
pub(super) enum Syntax {
    Json,
    JsonWithComments,
    JsonWithByteOrderMark,
    /// Comments, trailing commas, and `{env:NAME}` or `{file:PATH}` in place of any text.
    OpenCode,
    Toml,
}

#[derive(Debug)]
pub(super) struct SettingsFile {
    pub path: PathBuf,
    /// As far as we can read it, even if the agent cannot. `null` if there is no such file.
    pub value: Value,
    /// Why the agent cannot read it, and the cure.
    fault: Option<(String, &'static str)>,
}

impl SettingsFile {
    pub fn read(path: &Path, syntax: Syntax) -> Self {
        let (value, fault) = match text_of(path) {
            Ok(text) => parse(&text, syntax),
            Err(fault) => (Value::Null, Some(fault)),
        };
        Self { path: path.to_owned(), value, fault }
    }

    /// The same file, for an agent that rejects a key other than these.
    pub fn with_only(mut self, keys: Option<&[&str]>) -> Self {
        let mut own = self.value.as_object().into_iter().flat_map(|it| it.keys());
        if let Some(key) = keys.and_then(|keys| own.find(|it| !keys.contains(&it.as_str()))) {
            self.fault.get_or_insert((format!("the key {key:?} is unknown"), "take that key out"));
        }
        self
    }

    /// The setting at that JSON pointer, unless the agent cannot read the file.
    pub fn get(&self, pointer: &str) -> Option<&Value> {
        self.value.pointer(pointer).filter(|_| self.fault.is_none())
    }

    pub fn is_sound(&self) -> bool {
        self.fault.is_none()
    }

    pub fn report_fault(&self, report: &mut Report) {
        if let Some((fault, cure)) = &self.fault {
            let cause = format!("{} cannot be used: {fault}", self.path.display());
            report.problem("settings", cause, *cure);
        }
    }
}

/// Of `files`, in rising order of precedence, the last that has that setting, with its value.
pub(super) fn last_with<'a>(
    files: &'a [SettingsFile],
    pointer: &str,
) -> Option<(&'a Path, &'a Value)> {
    files.iter().rev().find_map(|file| Some((&*file.path, file.get(pointer)?)))
}

fn text_of(path: &Path) -> Result<String, (String, &'static str)> {
    let cure = "make it a file that you can read, or remove it";
    let bytes = file::read(path).map_err(|error| (error.to_string(), cure))?;
    String::from_utf8(bytes).map_err(|_| ("it is not UTF-8".into(), "save it as UTF-8"))
}

fn parse(text: &str, syntax: Syntax) -> (Value, Option<(String, &'static str)>) {
    let parse = match syntax {
        Syntax::Toml => servers::parse_toml,
        Syntax::OpenCode => json::parse_with_trailing_commas,
        _ => json::parse,
    };
    let has_unquoted_placeholder = || {
        let mut outside_strings = text.split('"').step_by(2);
        outside_strings.any(|it| it.contains("{env:") || it.contains("{file:"))
    };
    let value = match parse(text) {
        Ok(value) => value,
        Err(_) if matches!(syntax, Syntax::OpenCode) && has_unquoted_placeholder() => Value::Null,
        Err(fault) => return (Value::Null, Some((fault, "correct that line"))),
    };
    let strict = serde_json::from_str::<IgnoredAny>(text.trim_start_matches(BYTE_ORDER_MARK));
    let fault = match (syntax, strict) {
        _ if !value.is_object() && !value.is_null() => {
            Some(("it does not hold a JSON object".into(), "correct it, or remove it"))
        }
        (Syntax::Json | Syntax::JsonWithComments, _) if text.starts_with(BYTE_ORDER_MARK) => {
            Some(("it starts with a byte order mark".into(), "save it as UTF-8 without one"))
        }
        // It has passed the parser that allows comments, and nothing else.
        (Syntax::Json | Syntax::JsonWithByteOrderMark, Err(error)) if !error.is_eof() => {
            Some((format!("it has a comment on line {}", error.line()), "take out its comments"))
        }
        _ => None,
    };
    (value, fault)
}
