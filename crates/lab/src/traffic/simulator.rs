//! Replaying the same traffic under many policies, without doing the same work twice.
//!
//! Most of an agent's days never fill its mailbox, and go the same way under most policies. So
//! traffic is replayed in stretches, from one empty mailbox to the next, and a stretch is replayed
//! again only for a setting that it [reached](Reach).

use std::collections::{BTreeMap, HashMap};

use drift_guard_core::Policy;

use super::agent::Agent;
use super::reach::Reach;
use super::replay::{Replayed, replay};
use super::tally::Tally;
use super::{Traffic, TrafficRow};
use crate::table::counted;
use crate::{Mode, Outcome, Result, SenderRow};

pub(crate) struct Simulator<'a> {
    traffic: &'a Traffic,
    /// By the index of the agent, and of the pause at which they begin.
    known: HashMap<(usize, usize), Vec<Stretch<'a>>>,
}

pub(crate) struct Stretch<'a> {
    mode: Mode,
    policy: Policy,
    stopped_at: Option<usize>,
    pub reach: Reach,
    pub tally: Tally,
    senders: Vec<(&'a str, Share)>,
}

/// One sender's figures.
#[derive(Clone, Copy, Default)]
struct Share {
    sent: usize,
    delivered: usize,
    longest_delay: Option<usize>,
}

impl Share {
    fn add(&mut self, other: Self) {
        self.sent += other.sent;
        self.delivered += other.delivered;
        self.longest_delay = self.longest_delay.max(other.longest_delay);
    }
}

impl<'a> Simulator<'a> {
    pub fn new(traffic: &'a Traffic) -> Self {
        Self { traffic, known: HashMap::new() }
    }

    /// Shows `visit` each stretch of each agent.
    pub fn play(
        &mut self,
        mode: Mode,
        policy: &Policy,
        mut visit: impl FnMut(&Stretch<'a>),
    ) -> Result<()> {
        let Traffic { agents, assumed, .. } = self.traffic;
        for (index, agent) in agents.iter().enumerate() {
            let mut next = Some(0);
            while let Some(pause) = next {
                let known = self.known.entry((index, pause)).or_default();
                let serves =
                    |it: &Stretch<'_>| it.mode == mode && it.reach.carries_over(&it.policy, policy);
                let found = known.iter().position(serves).unwrap_or(known.len());
                if found == known.len() {
                    let replayed = replay(agent, Some(pause), (mode, policy), assumed)?;
                    known.push(Stretch {
                        mode,
                        policy: policy.clone(),
                        stopped_at: replayed.stopped_at,
                        reach: replayed.reach,
                        tally: Tally::of(agent, &replayed, assumed.late_after),
                        senders: shares(agent, &replayed),
                    });
                }
                visit(&known[found]);
                next = known[found].stopped_at;
            }
        }
        Ok(())
    }

    pub fn tally(&mut self, policy: &Policy) -> Result<Tally> {
        let mut sum = Tally::default();
        self.play(Mode::DriftGuard, policy, |stretch| sum.add(&stretch.tally))?;
        Ok(sum)
    }

    pub fn row(&mut self, mode: Mode, policy: &Policy) -> Result<TrafficRow> {
        let (mut sum, mut senders) = (Tally::default(), BTreeMap::<&str, Share>::new());
        self.play(mode, policy, |stretch| {
            sum.add(&stretch.tally);
            stretch
                .senders
                .iter()
                .for_each(|&(name, share)| senders.entry(name).or_default().add(share));
        })?;
        let senders = senders.into_iter().map(|(name, share)| SenderRow {
            sender: name.to_owned(),
            sent: share.sent,
            delivered: share.delivered,
            steps_of_delay: share.longest_delay,
        });
        Ok(TrafficRow::new(&self.traffic.name, (mode, policy), &sum, senders.collect()))
    }

    /// The causes of unread mail that no setting of the search can remove, a sentence each.
    pub fn why_unread(&mut self, policy: &Policy) -> Result<Vec<String>> {
        let mut was_too_large = false;
        self.play(Mode::DriftGuard, policy, |stretch| {
            was_too_large |= stretch.reach.was_too_large
        })?;
        let held = self.tally(policy)?.count(Outcome::Held);
        let too_large =
            "Some mail is too large for one request. Send a long text as an attachment.";
        let waits = format!(
            "Still waiting after an agent's last run: {}. A coding agent can be woken (wake_idle).",
            counted(held, "message")
        );
        Ok(was_too_large
            .then(|| too_large.into())
            .into_iter()
            .chain((held > 0).then_some(waits))
            .collect())
    }

    /// Says which settings this traffic gives no reason to think about, under `policy`.
    pub fn what_does_not_matter(&mut self, policy: &Policy) -> Result<Option<&'static str>> {
        let (mut was_full, mut met_budget) = (false, false);
        self.play(Mode::DriftGuard, policy, |stretch| {
            was_full |= stretch.reach.was_full;
            met_budget |= stretch.reach.met_budget;
        })?;
        Ok(match (was_full, met_budget) {
            (true, _) => None,
            (false, false) => Some(
                "With these bounds no mailbox is ever full, so the overflow policy does not matter.",
            ),
            (false, true) => Some(
                "With these bounds no mailbox is ever full, so the overflow policy does not matter, except that\n\
                 fair lets the user and quiet senders go first when the mail does not fit one request.",
            ),
        })
    }
}

fn shares<'a>(agent: &'a Agent, replayed: &Replayed) -> Vec<(&'a str, Share)> {
    let mut shares = BTreeMap::<&str, Share>::new();
    for (mail, read) in agent.mail[replayed.first..].iter().zip(&replayed.readings) {
        let (delivered, longest_delay) = (usize::from(read.is_some()), read.map(|it| it.delay));
        shares.entry(mail.message.sender()).or_default().add(Share {
            sent: 1,
            delivered,
            longest_delay,
        });
    }
    shares.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::*;
    use crate::{Assumptions, Trace};

    /// Mostly quiet, with bursts, long texts, ids, keys and times to live.
    fn random_traffic(random: &mut fastrand::Rng) -> Traffic {
        let (mut lines, mut at) = (String::new(), 0.0);
        let has_marks = random.bool();
        for number in 0..250 {
            at += random.f64() * *random.choice(&[5.0, 60.0, 900.0]).unwrap();
            let sender = *random.choice(&["user", "user", "ci", "bot"]).unwrap();
            let bytes = if random.u8(..60) == 0 { random.usize(..3000) } else { 20 };
            let mut line =
                json!({"at": at, "agent": "a", "sender": sender, "text": "x".repeat(bytes + 1)});
            line["kind"] = if sender == "user" { "user" } else { "peer" }.into();
            match random.u8(..20) {
                0 => line["id"] = (number / 30).into(),
                1 => line["key"] = "k".into(),
                2 => line["ttl"] = "20s".into(),
                3 => line["urgent"] = true.into(),
                _ => {}
            }
            let copies = if random.u8(..80) == 0 { random.usize(1..70) } else { 1 };
            lines += &format!("{line}\n").repeat(copies);
            if has_marks && random.bool() {
                let run = random.choice(["start", "start", "step", "end"]);
                lines +=
                    &format!("{}\n", json!({"at": at + random.f64(), "agent": "a", "run": run}));
            }
        }
        Traffic::new("test", Trace::read(&lines).unwrap(), Assumptions::default()).unwrap()
    }

    fn random_policy(random: &mut fastrand::Rng) -> Policy {
        let settings: [(&str, &[&str]); 6] = [
            ("overflow", &["fair", "reject", "drop-oldest", "block"]),
            ("leftover", &["hold", "wake", "return"]),
            ("wake_idle", &["off", "off", "off", "direct"]),
            ("max_messages", &["3", "20", "256"]),
            ("max_bytes", &["2000", "256KiB"]),
            ("boundary_bytes", &["600", "2KiB", "8KiB"]),
        ];
        let mut policy = Policy::default();
        for (name, values) in settings {
            policy.set(name, random.choice(values).unwrap()).unwrap();
        }
        policy
    }

    #[test]
    fn remembered_stretches_add_up_to_one_mailbox_that_is_replayed_whole() {
        let (mut visited, mut replayed) = (0, 0);
        for seed in 0..4 {
            let mut random = fastrand::Rng::with_seed(seed);
            let traffic = random_traffic(&mut random);
            let (agent, mut simulator) = (&traffic.agents[0], Simulator::new(&traffic));
            for _ in 0..40 {
                let policy = random_policy(&mut random);
                let whole = replay(agent, None, (Mode::DriftGuard, &policy), &traffic.assumed);
                let whole = Tally::of(agent, &whole.unwrap(), Duration::from_secs(60));
                assert_eq!(whole.sent, agent.mail.len());
                assert_eq!(simulator.tally(&policy).unwrap(), whole, "seed {seed}: {policy:?}");
                simulator.play(Mode::DriftGuard, &policy, |_| visited += 1).unwrap();
            }
            replayed += simulator.known.values().map(Vec::len).sum::<usize>();
        }
        assert!(visited > 4 * 40 * 2 && replayed < visited, "{replayed} of {visited}");
    }
}
