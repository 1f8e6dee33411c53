//! A report as text.

use drift_guard_lab::eval::{Contrast, Estimate, Mail, Report, Row};

use crate::table::Align::{Left, Right};
use crate::table::Table;

pub fn of(report: &Report) -> String {
    let outcomes = by_cell(report, ["n", "failed", "succeeded, %", "followed, %"], |row| {
        let (n, failed) = (row.n.to_string(), row.failed.to_string());
        [n, failed, percent(row.success_rate), percent(row.follow_rate)]
    });
    let costs = by_cell(report, ["model calls", "tokens in", "tokens out"], |row| {
        [mean(row.calls, 1), mean(row.prompt_tokens, 0), mean(row.completion_tokens, 0)]
    });
    let mut text = format!(
        "{outcomes}\nBrackets hold 95% intervals. A run in which a request failed is not in n.\n\
         \nThe mean cost of a run:\n\n{costs}"
    );
    let differences = [
        ("success", contrasts(report, |it| Some(it.difference))),
        ("following", contrasts(report, |it| it.followed)),
    ];
    for (what, table) in differences {
        if let Some(table) = table {
            text += &format!("\nThe difference in {what} on the same tasks, in points:\n\n{table}");
        }
    }
    text
}

fn by_cell<const N: usize>(
    report: &Report,
    headings: [&str; N],
    figures: impl Fn(&Row) -> [String; N],
) -> Table {
    let figure_columns = headings.map(|heading| (heading, Right));
    let mut table = Table::new([("mail", Left), ("arm", Left)].into_iter().chain(figure_columns));
    for row in &report.rows {
        let names = [row.mail.as_str(), row.arm.as_str()].map(String::from);
        table.row(names.into_iter().chain(figures(row)));
    }
    table
}

fn contrasts(report: &Report, figure: fn(&Contrast) -> Option<Estimate>) -> Option<Table> {
    let shown: Vec<&Contrast> = report.contrasts.iter().filter(|it| figure(it).is_some()).collect();
    let is_shown = |&mail: &Mail| shown.iter().any(|contrast| contrast.mail == mail);
    let mails: Vec<Mail> = Mail::ALL.into_iter().filter(is_shown).collect();
    let mail_columns = mails.iter().map(|mail| (mail.as_str(), Right));
    let mut table = Table::new([("", Left), ("", Left)].into_iter().chain(mail_columns));
    for line in shown.chunk_by(|a, b| (a.arm, a.against) == (b.arm, b.against)) {
        let arms = format!("{} - {}", line[0].arm.as_str(), line[0].against.as_str());
        let figures = mails
            .iter()
            .map(|&mail| percent(line.iter().find(|it| it.mail == mail).and_then(|it| figure(it))));
        table.row([line[0].question.clone(), arms].into_iter().chain(figures));
    }
    (!shown.is_empty()).then_some(table)
}

fn percent(estimate: Option<Estimate>) -> String {
    show(estimate, |share| ((share * 100.0).round() as i64).to_string())
}

fn mean(estimate: Option<Estimate>, decimals: usize) -> String {
    show(estimate, |mean| format!("{mean:.decimals$}"))
}

fn show(estimate: Option<Estimate>, number: impl Fn(f64) -> String) -> String {
    estimate.map_or("-".into(), |Estimate { value, low, high }| {
        format!("{} [{}, {}]", number(value), number(low), number(high))
    })
}
