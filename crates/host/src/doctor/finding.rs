//! One thing that was found, and what to do about it.

use serde::Serialize;

pub(super) const MEND_POLICY: &str = "correct that file; until then the hook brings no mail";

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Level {
    /// It works.
    Ok,
    /// It may be as the user wants it.
    Note,
    /// It keeps mail from arriving.
    Problem,
}

/// One thing that was found. Its texts hold no password, but may hold any character of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// How much it matters.
    pub level: Level,
    /// `store`, `policy`, a coding agent, or `mailbox NAME`.
    pub subject: String,
    /// Which check found it, in one word.
    pub check: &'static str,
    /// What is so.
    pub cause: String,
    /// What to do. Every problem has one.
    pub cure: Option<String>,
}

/// The findings so far.
#[derive(Debug, Default)]
pub(super) struct Report {
    /// What the next findings are about.
    pub subject: String,
    pub findings: Vec<Finding>,
}

impl Report {
    pub fn ok(&mut self, check: &'static str, cause: impl Into<String>) {
        self.add(Level::Ok, check, cause, None);
    }

    pub fn note(&mut self, check: &'static str, cause: impl Into<String>, cure: impl Into<String>) {
        self.add(Level::Note, check, cause, Some(cure.into()));
    }

    pub fn problem(
        &mut self,
        check: &'static str,
        cause: impl Into<String>,
        cure: impl Into<String>,
    ) {
        self.add(Level::Problem, check, cause, Some(cure.into()));
    }

    /// What the hooks of many events have in common is said once.
    pub fn add(
        &mut self,
        level: Level,
        check: &'static str,
        cause: impl Into<String>,
        cure: Option<String>,
    ) {
        let (subject, cause) = (self.subject.clone(), cause.into());
        let finding = Finding { level, subject, check, cause, cure };
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }

    pub fn has_cause(&self, cause: &str) -> bool {
        self.findings.iter().any(|it| it.cause == cause)
    }

    pub fn problems(&self) -> usize {
        self.findings.iter().filter(|it| it.level == Level::Problem).count()
    }
}
