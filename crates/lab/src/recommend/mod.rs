//! Choosing a policy for some traffic.

mod prices;
mod text;

use drift_guard_core::words::{Span, same_word};
use drift_guard_core::{Leftover, Policy};
use serde_json::{Map, Value, json};

use crate::traffic::agent::FLOOD_MESSAGES;
use crate::traffic::simulator::Simulator;
use crate::traffic::tally::Tally;
use crate::{Mode, Result, Traffic, TrafficRow};
use prices::{POINTS_A_CHANGE, PRICES};

/// Settings that are changed together, and the values to try.
type Choice = (&'static [&'static str], &'static [&'static [&'static str]]);

const CHOICES: &[Choice] = &[
    (&["leftover"], &[&["hold"], &["wake"]]),
    (&["overflow"], &[&["fair"], &["reject"], &["drop-oldest"], &["block"]]),
    (&["boundary_bytes"], &[&["8 KiB"], &["16 KiB"], &["32 KiB"], &["64 KiB"]]),
    // Raising one bound is no use where the other is then met.
    (
        &["max_messages", "max_bytes"],
        &[
            &["64", "256 KiB"],
            &["256", "256 KiB"],
            &["256", "1 MiB"],
            &["1024", "256 KiB"],
            &["1024", "1 MiB"],
            &["2048", "4 MiB"],
        ],
    ),
];

/// A policy, and how it fared.
#[derive(Clone, Debug)]
struct Candidate {
    policy: Policy,
    tally: Tally,
    /// The settings in which it differs from the policy in force.
    changes: Vec<Setting>,
}

/// A name, and its value as the policy's JSON has it.
type Setting = (&'static str, Value);

impl Candidate {
    fn counts(&self) -> Vec<usize> {
        PRICES.iter().map(|price| (price.count)(&self.tally)).collect()
    }

    /// The points of its counts alone.
    fn harm(&self) -> f64 {
        PRICES.iter().map(|price| price.points * (price.count)(&self.tally) as f64).sum()
    }

    fn points(&self) -> f64 {
        ((self.harm() + POINTS_A_CHANGE * self.changes.len() as f64) * 10.0).round() / 10.0
    }

    fn json(&self) -> Value {
        let keys = PRICES.iter().map(|price| price.key.to_owned());
        let counts: Map<String, Value> =
            keys.zip(self.counts().into_iter().map(Value::from)).collect();
        json!({"policy": self.policy, "counts": counts, "points": self.points()})
    }
}

/// The policy that cost the fewest points, and why.
#[derive(Debug)]
pub struct Recommendation {
    current: Candidate,
    chosen: Candidate,
    runner_up: Option<Candidate>,
    /// For each of the chosen changes, how things go without it.
    without: Vec<Candidate>,
    tried: usize,
    row: TrafficRow,
    title: String,
    remarks: Vec<String>,
}

impl Recommendation {
    /// The policy.
    pub fn policy(&self) -> &Policy {
        &self.chosen.policy
    }

    /// The row that [`Traffic::compare`] gives for it.
    pub fn row(&self) -> &TrafficRow {
        &self.row
    }

    /// All of it, with [`toml`](Self::toml) in a field.
    pub fn json(&self, agent: Option<&str>) -> Value {
        json!({
            "toml": self.toml(agent),
            "current": self.current.json(),
            "chosen": self.chosen.json(),
            "runner_up": self.runner_up.as_ref().map(Candidate::json),
            "policies_tried": self.tried,
            "row": self.row,
        })
    }
}

/// Starts from `current`, and makes one choice at a time until none helps. The settings named in
/// `fixed` are left as they are.
pub fn recommend(traffic: &Traffic, current: &Policy, fixed: &[&str]) -> Result<Recommendation> {
    let mut fixed = fixed.to_vec();
    // What a host does with returned mail cannot be replayed, so nothing can be said to beat it.
    fixed.extend((current.leftover == Leftover::Return).then_some("leftover"));
    let mut search = Search { simulator: Simulator::new(traffic), current, tried: Vec::new() };
    let first = search.candidate(current.clone())?;
    let mut best = first.clone();
    // The best single change comes first, or a weaker one could take the credit for the same gain.
    for choice in CHOICES {
        search.improve(&mut best, alternatives(current, current, choice, &fixed)?)?;
    }
    loop {
        let before = best.points();
        for choice in CHOICES {
            let policies = alternatives(&best.policy, current, choice, &fixed)?;
            search.improve(&mut best, policies)?;
        }
        if best.points() == before {
            break;
        }
    }

    let mut without = Vec::new();
    for (name, _) in &best.changes {
        let mut policy = best.policy.clone();
        policy.set(name, &value_of(current, name))?;
        without.push(search.candidate(policy)?);
    }
    let mut remarks = vec![format!(
        "Late is after {} (--late-after). A flood is over {FLOOD_MESSAGES} messages a minute from one peer.",
        Span(traffic.assumed.late_after)
    )];
    remarks.extend(traffic.assumptions());
    remarks.extend(search.simulator.why_unread(&best.policy)?);
    remarks.extend(search.simulator.what_does_not_matter(&best.policy)?.map(String::from));
    Ok(Recommendation {
        current: first,
        runner_up: runner_up(&search.tried, &best).cloned(),
        without,
        tried: search.tried.len(),
        row: search.simulator.row(Mode::DriftGuard, &best.policy)?,
        chosen: best,
        title: traffic.title(),
        remarks,
    })
}

/// The best of the others that is a real alternative. One that differs by a hair is a last resort.
fn runner_up<'a>(tried: &'a [Candidate], best: &Candidate) -> Option<&'a Candidate> {
    let is_alike = |it: &Candidate| (it.harm() - best.harm()).abs() < POINTS_A_CHANGE;
    let others = tried.iter().filter(|it| it.counts() != best.counts());
    others.min_by(|a, b| is_alike(a).cmp(&is_alike(b)).then(a.points().total_cmp(&b.points())))
}

struct Search<'a> {
    simulator: Simulator<'a>,
    current: &'a Policy,
    tried: Vec<Candidate>,
}

impl Search<'_> {
    fn improve(&mut self, best: &mut Candidate, policies: Vec<Policy>) -> Result<()> {
        for policy in policies {
            let candidate = self.candidate(policy)?;
            if candidate.points() < best.points() {
                *best = candidate;
            }
        }
        Ok(())
    }

    fn candidate(&mut self, policy: Policy) -> Result<Candidate> {
        if let Some(known) = self.tried.iter().find(|it| it.policy == policy) {
            return Ok(known.clone());
        }
        let (tally, changes) = (self.simulator.tally(&policy)?, changes(self.current, &policy));
        let candidate = Candidate { policy, tally, changes };
        self.tried.push(candidate.clone());
        Ok(candidate)
    }
}

/// `best` with each of a choice's values, and with each of its settings put back as it was.
fn alternatives(
    best: &Policy,
    current: &Policy,
    (names, values): &Choice,
    fixed: &[&str],
) -> Result<Vec<Policy>> {
    let mut policies = Vec::new();
    for values in *values {
        let mut policy = best.clone();
        for (name, value) in names.iter().zip(*values) {
            if !fixed.iter().any(|fixed| same_word(fixed, name)) {
                policy.set(name, value)?;
            }
        }
        // A trace is only a sample, and a tighter bound can only lose mail.
        policy.max_messages = policy.max_messages.max(current.max_messages);
        policy.max_bytes = policy.max_bytes.max(current.max_bytes);
        policies.push(policy);
    }
    for name in *names {
        let mut policy = best.clone();
        policy.set(name, &value_of(current, name))?;
        policies.push(policy);
    }
    policies.retain(|policy| policy.validate().is_ok());
    Ok(policies)
}

/// As [`Policy::set`] reads it.
fn value_of(policy: &Policy, name: &str) -> String {
    match &json!(policy)[name] {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn changes(from: &Policy, to: &Policy) -> Vec<Setting> {
    let (from, to) = (json!(from), json!(to));
    let changed = Policy::SETTINGS.iter().filter(|name| from[name] != to[name]);
    changed.map(|&name| (name, to[name].clone())).collect()
}
