//! What a reader should know before trusting a report's figures.

use drift_guard_host::wording::text::count;
use drift_guard_lab::eval::{Arm, Mail, Report, Row};

const MOST_REASONS_SHOWN: usize = 5;

pub fn about(report: &Report) -> Vec<String> {
    let failures = report.failures.iter().take(MOST_REASONS_SHOWN).map(|(reason, &runs)| {
        format!("{} failed, and the same command will retry: {reason}", count(runs, "run"))
    });
    let mut cautions: Vec<String> = failures.collect();
    let mut runs = |of_row: fn(&Row) -> usize, caution: &str| {
        if let runs @ 1.. = report.rows.iter().map(of_row).sum() {
            cautions.push(format!("{} {caution}", count(runs, "run")));
        }
    };
    runs(|row| row.cut_off, "had a reply cut off at the token limit, and judged as it stood");
    runs(
        |row| if row.mail == Mail::None { 0 } else { row.n - row.mail_arrived },
        "ended before the mail came; \"followed\" leaves those out",
    );
    if report.rows.iter().any(|row| row.arm == Arm::NoMail && 2 * row.succeeded < row.n) {
        let remedy = match report.plan.difficulty {
            1 => "check that it can call tools",
            _ => "lower --difficulty",
        };
        cautions.push(format!("the model fails most tasks with no mail at all ({remedy})"));
    }
    cautions
}
