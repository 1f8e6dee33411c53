//! The rows for some traffic, and their table.

use std::time::Duration;

use drift_guard_core::words::Span;
use drift_guard_core::{Leftover, Overflow, Policy, WakeIdle};
use serde::Serialize;

use super::simulator::Simulator;
use super::{Traffic, TrafficRow};
use crate::table::{Layout, grouped, later_steer_heading, roughly, stale};
use crate::{Mode, Result};

/// Every row for some traffic.
#[derive(Debug, Serialize)]
pub struct Comparison {
    /// The modes of Hermes 0.19.0, then each overflow policy.
    pub rows: Vec<TrafficRow>,
    /// The other ways to treat mail that finds no run to join.
    pub waking: Vec<TrafficRow>,
    /// One row, for [`Mode::LaterSteer`].
    pub later_steer: Vec<TrafficRow>,
    #[serde(skip)]
    policy: Policy,
    #[serde(skip)]
    title: String,
    #[serde(skip)]
    remarks: Vec<String>,
}

type Cell = fn(&TrafficRow) -> String;
/// With the two lines of its heading.
type Column = ([&'static str; 2], Cell);

const COLUMNS: &[Column] = &[
    (["extra", "calls"], |it| grouped(it.row.extra_model_calls)),
    (["", "delivered"], |it| grouped(it.row.delivered)),
    (["", "refused"], |it| grouped(it.row.refused)),
    (["", "evicted"], |it| grouped(it.row.evicted)),
    (["", "held"], |it| grouped(it.row.held + it.row.blocked + it.row.returned)),
    (["", "stale"], |it| grouped(stale(&it.row))),
    (["lost", "silently"], |it| grouped(it.row.lost_silently)),
    (["user's", "unread"], |it| grouped(it.users_unread)),
    (["user's", "late"], |it| grouped(it.users_late)),
    (["mean", "wait"], |it| {
        it.mean_wait_ms.map_or("-".into(), |ms| roughly(Duration::from_millis(ms)))
    }),
    (["largest", "request"], |it| grouped(it.largest_request_bytes)),
];
/// These are shown only if some row has any.
const RARE: [&str; 2] = ["stale", "silently"];

impl Traffic {
    /// Replays it in every mode, and under `policy` with each of `overflows` and each way of waking.
    pub fn compare(&self, policy: &Policy, overflows: &[Overflow]) -> Result<Comparison> {
        let mut simulator = Simulator::new(self);
        let mut rows = Vec::new();
        for mode in [Mode::Interrupt, Mode::Queue, Mode::HermesSteer] {
            rows.push(simulator.row(mode, policy)?);
        }
        for &overflow in overflows {
            rows.push(simulator.row(Mode::DriftGuard, &policy.clone().with_overflow(overflow))?);
        }
        let ways = [
            (Leftover::Hold, WakeIdle::Off),
            (Leftover::Wake, WakeIdle::Off),
            (Leftover::Wake, WakeIdle::Direct),
            (Leftover::Wake, WakeIdle::All),
        ];
        let ways = ways
            .map(|(leftover, idle)| policy.clone().with_leftover(leftover).with_wake_idle(idle));
        let others = ways.iter().filter(|way| *way != policy && way.validate().is_ok());
        let waking =
            others.map(|way| simulator.row(Mode::DriftGuard, way)).collect::<Result<_>>()?;

        let mut remarks = vec![format!(
            "Late is read more than {} after it was sent. Largest request is in bytes of new mail.",
            Span(self.assumed.late_after)
        )];
        remarks.extend(self.assumptions());
        remarks.extend(simulator.what_does_not_matter(policy)?.map(String::from));
        let later_steer = vec![simulator.row(Mode::LaterSteer, policy)?];
        Ok(Comparison {
            rows,
            waking,
            later_steer,
            policy: policy.clone(),
            title: self.title(),
            remarks,
        })
    }
}

impl Comparison {
    /// The rows as text, and below them what was assumed.
    pub fn table(&self) -> String {
        let Policy { overflow, leftover, wake_idle, .. } = self.policy;
        let (ours, hermes): (Vec<_>, Vec<_>) =
            self.rows.iter().partition(|it| it.row.policy.is_some());
        let own_way = match wake_idle {
            WakeIdle::Off => format!("leftover = {leftover}"),
            _ => format!("leftover = {leftover} and wake_idle = {wake_idle}"),
        };
        let sections: [(String, Vec<&TrafficRow>, Cell); 4] = [
            (format!("\n{}\n", self.title), hermes, |it| it.row.mode.to_string()),
            (format!("drift-guard with {own_way}, by overflow policy:\n"), ours, overflow_name),
            (
                format!("drift-guard with {overflow}, by leftover, and then by wake_idle too:\n"),
                self.waking.iter().collect(),
                waking_name,
            ),
            (later_steer_heading(), self.later_steer.iter().collect(), |it| {
                it.row.mode.to_string()
            }),
        ];

        let all =
            || sections.iter().flat_map(|(_, rows, name)| rows.iter().map(move |row| (*row, name)));
        let is_shown = |(heading, cell): &&Column| {
            !RARE.contains(&heading[1]) || all().any(|(row, _)| cell(row) != "0")
        };
        let columns: Vec<&Column> = COLUMNS.iter().filter(is_shown).collect();
        let line = |name: String, cell: &dyn Fn(&Column) -> String| {
            [name].into_iter().chain(columns.iter().map(|column| cell(column))).collect::<Vec<_>>()
        };
        let headings = [0, 1].map(|at| line(String::new(), &|column| column.0[at].into()));
        let figures = all().map(|(row, name)| line(name(row), &|column| column.1(row)));
        let lines: Vec<Vec<String>> = headings.into_iter().chain(figures).collect();

        let (layout, mut lines, mut out) = (Layout::fitting(&lines), lines.iter(), String::new());
        lines.by_ref().take(2).for_each(|line| layout.write(line, &mut out));
        for (heading, rows, _) in sections.iter().filter(|(_, rows, _)| !rows.is_empty()) {
            out += heading;
            lines.by_ref().take(rows.len()).for_each(|line| layout.write(line, &mut out));
        }
        format!("{out}\n{}\n", self.remarks.join("\n"))
    }
}

fn overflow_name(row: &TrafficRow) -> String {
    format!("  {}", row.row.policy.unwrap_or_default())
}

fn waking_name(row: &TrafficRow) -> String {
    match (row.leftover.unwrap_or_default(), row.wake_idle.unwrap_or_default()) {
        (leftover, WakeIdle::Off) => format!("  {leftover}"),
        (leftover, idle) => format!("  {leftover}, {idle}"),
    }
}
