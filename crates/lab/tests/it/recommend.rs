use drift_guard_core::Policy;
use drift_guard_lab::{Recommendation, Traffic, recommend};
use serde_json::Value;

use crate::{mail, policy, traffic, with};

fn advice(traffic: &Traffic, current: &[(&str, &str)]) -> Recommendation {
    recommend(traffic, &policy(current), &[]).unwrap()
}

fn flood(at: f64, count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(move |_| with(mail(at, "bot"), "text", "x".repeat(200)))
}

#[test]
fn quiet_traffic_changes_nothing_and_says_that_overflow_does_not_matter() {
    let advice = advice(&traffic([mail(0.0, "user"), mail(12.0, "ci")]), &[]);
    assert_eq!(advice.policy(), &Policy::default());
    let text = advice.toml(None);
    for part in ["Change nothing", "no runner-up", "so the overflow policy does not matter.\n"] {
        assert!(text.contains(part), "{text}");
    }
}

#[test]
fn a_wake_is_worth_it_for_the_user_and_not_for_a_peer() {
    let chosen = |sender| {
        let run =
            |n: u8| [mail(f64::from(n) * 1e3, "user"), mail(f64::from(n) * 1e3 + 52.0, sender)];
        advice(&traffic((0..3).flat_map(run).chain([mail(9e3, "user")])), &[])
    };
    let for_user = chosen("user");
    assert_eq!(for_user.policy(), &policy(&[("leftover", "wake")]));
    let json = for_user.json(None);
    assert_eq!(
        (&json["chosen"]["points"], &json["runner_up"]["points"]),
        (&8.0.into(), &30.0.into())
    );
    assert_eq!(chosen("ci").policy(), &Policy::default());
}

#[test]
fn the_budget_grows_for_a_long_message_and_no_further() {
    let traffic = traffic([with(mail(0.0, "user"), "text", "x".repeat(20_000))]);
    assert_eq!(advice(&traffic, &[]).policy(), &policy(&[("boundary_bytes", "32KiB")]));
    let fixed = recommend(&traffic, &Policy::default(), &["boundary_bytes"]).unwrap();
    assert_eq!(fixed.policy(), &Policy::default());
}

#[test]
fn it_says_why_mail_is_unread_where_no_policy_helps() {
    let reasons = |line| {
        let text = advice(&traffic([mail(0.0, "user"), line]), &[]).toml(None);
        ["as an attachment", "last run: 1 message."].map(|reason| text.contains(reason))
    };
    assert_eq!(reasons(with(mail(1.0, "user"), "text", "x".repeat(100_000))), [true, false]);
    assert_eq!(reasons(mail(9e3, "ci")), [false, true]);
    assert_eq!(reasons(mail(1.0, "ci")), [false, false]);
}

#[test]
fn a_flood_is_not_let_in_and_must_not_keep_others_out() {
    let others = [mail(0.0, "user"), mail(2.0, "user"), mail(2.0, "reviewer"), mail(9e3, "user")];
    let advice = advice(&traffic(flood(1.0, 1000).chain(others)), &[("overflow", "reject")]);
    assert_eq!(advice.policy(), &Policy::default());
    assert!(!advice.toml(None).contains("does not matter"));
}

#[test]
fn a_bound_that_is_too_tight_is_raised_and_returning_is_left_alone() {
    let lines = (0..10).map(|_| mail(1.0, "ci")).chain([mail(0.0, "user"), mail(52.0, "user")]);
    let advice = advice(&traffic(lines), &[("max_messages", "2"), ("leftover", "return")]);
    assert_eq!(advice.policy(), &policy(&[("max_messages", "64"), ("leftover", "return")]));
}
