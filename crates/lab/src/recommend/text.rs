//! A recommendation as a policy file, whose comments give the reasons.

use drift_guard_core::Policy;
use drift_guard_core::words::Bytes;
use serde_json::json;

use super::prices::{POINTS_A_CHANGE, PRICES};
use super::{CHOICES, Candidate, Recommendation, Setting, changes};
use crate::table::{Layout, counted, grouped};

impl Recommendation {
    /// A `drift-guard.toml`, with the settings in `agent`'s section if one is given.
    pub fn toml(&self, agent: Option<&str>) -> String {
        let paragraphs =
            [self.title.clone(), self.reasons(), self.table(), self.remarks.join("\n")];
        let comments = paragraphs.map(|it| it.trim_end().to_owned()).join("\n\n");
        let mut out: String =
            comments.lines().map(|line| format!("# {line}").trim_end().to_owned() + "\n").collect();
        out.push('\n');
        if let Some(agent) = agent {
            // A JSON string is a TOML string too, but for this one character.
            let name = json!(agent).to_string().replace('\u{7f}', "\\u007f");
            out += &format!("[agents.{name}]\n");
        }
        let policy = json!(self.chosen.policy);
        let unusual = changes(&Policy::default(), &self.chosen.policy);
        let was_searched = |name: &str| CHOICES.iter().any(|(names, _)| names.contains(&name));
        for &name in Policy::SETTINGS {
            if was_searched(name) || unusual.iter().any(|(other, _)| *other == name) {
                out += &format!("{}\n", assignment(&(name, policy[name].clone())));
            }
        }
        out
    }

    fn reasons(&self) -> String {
        let tried = match self.tried {
            1 => "1 policy".to_owned(),
            count => format!("{count} policies"),
        };
        let mut out = match self.chosen.changes.len() {
            0 => format!("Change nothing: of {tried} tried, yours costs the fewest points.\n"),
            count => format!(
                "Change {}: of {tried} tried, that costs the fewest points.\n",
                counted(count, "setting")
            ),
        };
        for (setting, without) in self.chosen.changes.iter().zip(&self.without) {
            out += &format!("  {}\n{}", assignment(setting), differences(without, &self.chosen));
        }
        let Some(runner_up) = &self.runner_up else {
            return out + "There is no runner-up: every policy gave the same counts.";
        };
        let settings: Vec<String> =
            changes(&self.chosen.policy, &runner_up.policy).iter().map(assignment).collect();
        out + &format!("The runner-up is the same, but with {}.", settings.join(", "))
    }

    fn table(&self) -> String {
        let mut columns = vec![("now", &self.current), ("chosen", &self.chosen)];
        columns.extend(self.runner_up.as_ref().map(|it| ("runner-up", it)));
        let line = |what: &str, each: String, cell: &dyn Fn(&(&str, &Candidate)) -> String| {
            [what.to_owned(), each].into_iter().chain(columns.iter().map(cell)).collect::<Vec<_>>()
        };
        let mut lines = vec![line("", "points each".into(), &|(name, _)| (*name).into())];
        for price in PRICES {
            let count = |(_, it): &(&str, &Candidate)| grouped((price.count)(&it.tally));
            lines.push(line(price.what, price.points.to_string(), &count));
        }
        lines.push(line("settings changed", POINTS_A_CHANGE.to_string(), &|(_, it)| {
            grouped(it.changes.len())
        }));
        lines.push(line("points", String::new(), &|(_, it)| points(it.points())));
        let (layout, mut out) = (Layout::fitting(&lines), String::new());
        lines.iter().for_each(|line| layout.write(line, &mut out));
        out
    }
}

/// A line for each count that differs.
fn differences(from: &Candidate, to: &Candidate) -> String {
    let counts = PRICES.iter().zip(from.counts().into_iter().zip(to.counts()));
    (counts.filter(|(_, (from, to))| from != to))
        .map(|(price, (from, to))| {
            format!("    {}: {}, not {}\n", price.what, grouped(to), grouped(from))
        })
        .collect()
}

fn assignment((name, value): &Setting) -> String {
    match value.as_u64().filter(|bytes| name.ends_with("_bytes") && *bytes > 0 && bytes % 1024 == 0)
    {
        Some(bytes) => format!("{name} = \"{}\"", Bytes(bytes as usize)),
        None => format!("{name} = {value}"),
    }
}

fn points(points: f64) -> String {
    let tenths = (points * 10.0).round() as usize;
    format!("{}.{}", grouped(tenths / 10), tenths % 10)
}
