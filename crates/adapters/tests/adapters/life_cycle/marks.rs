use std::sync::Arc;
use std::time::Duration;

use drift_guard_adapters::{At, Delivery, Failure};
use drift_guard_core::{Mailbox, ManualClock, Policy, TakeOptions};

use crate::support::*;

const MINUTE: Duration = Duration::from_secs(60);

fn timed(policy: Policy) -> (Mailbox, Arc<ManualClock>) {
    let clock = Arc::new(ManualClock::default());
    (Mailbox::builder().policy(policy).clock(clock.clone()).open("a").unwrap(), clock)
}

/// The lines after the last entry of the next request's only block.
fn marks(delivery: &mut Delivery, at: At) -> Vec<String> {
    let outcome = delivery.take(at).unwrap();
    let [block] = outcome.blocks() else { panic!("{outcome}") };
    block.text.lines().skip(1).filter(|line| line.starts_with('[')).map(String::from).collect()
}

#[test]
fn mail_from_an_earlier_run_says_so_and_mail_before_the_first_does_not() {
    let mailbox = Mailbox::default();
    let mut delivery = Delivery::new(mailbox.clone());
    mailbox.send(user("before the first run")).unwrap();
    for failure in [Some(Failure::Unread), None] {
        assert_eq!(marks(&mut delivery, At::Prompt), [""; 0]);
        failure.into_iter().for_each(|failure| delivery.failed(failure));
    }
    delivery.answered();
    mailbox.send(peer("during the last call")).unwrap();
    delivery.end().unwrap();
    assert_eq!(marks(&mut Delivery::new(mailbox), At::Prompt), ["[sent before the latest prompt]"]);
}

#[test]
fn between_runs_only_the_users_mail_could_pass_for_a_correction() {
    for (message, expected) in [(peer("hi"), 0), (user("use prod"), 1)] {
        let mut delivery = Delivery::new(Mailbox::default());
        delivery.stop();
        delivery.mailbox().send(message).unwrap();
        assert_eq!(marks(&mut delivery, At::Prompt).len(), expected);
        delivery.answered();
        delivery.mailbox().send(user("fresh")).unwrap();
        assert_eq!(marks(&mut delivery, At::Tools), [""; 0]);
    }
}

#[test]
fn mail_from_before_a_reset_says_so() {
    let mut delivery = Delivery::new(with_hi(Policy::default()));
    delivery.reset();
    delivery.mailbox().send(peer("new")).unwrap();
    let expected = ["[the first was sent before this conversation began]"];
    assert_eq!(marks(&mut delivery, At::Prompt), expected);
}

#[test]
fn mail_that_has_waited_over_five_minutes_shows_its_age() {
    for (waits, expected) in [
        (&[5][..], None),
        (&[6], Some("[sent 6 minutes ago]")),
        (&[3 * 1440], Some("[sent 3 days ago]")),
        (&[6, 0], Some("[the first was sent 6 minutes ago]")),
        (&[180, 7, 0], Some("[the first 2 were sent 7 minutes to 3 hours ago]")),
    ] {
        let (mailbox, clock) = timed(Policy::default());
        for minutes in waits {
            mailbox.send(peer("hi")).unwrap();
            clock.advance(MINUTE * *minutes);
        }
        assert_eq!(marks(&mut Delivery::new(mailbox), At::Tools), Vec::from_iter(expected));
    }
}

#[test]
fn only_mail_that_a_model_may_have_read_is_marked_as_a_repeat() {
    let mailbox = with_hi(Policy::default());
    let mut delivery = Delivery::new(mailbox.clone());
    for failure in [Failure::Unread, Failure::of_status(400, "no"), Failure::InDoubt] {
        assert_eq!(marks(&mut delivery, At::Tools), [""; 0]);
        delivery.failed(failure);
    }
    assert_eq!(marks(&mut delivery, At::Tools), ["[this may be a repeat]"]);

    let mailbox = with_hi(Policy::default());
    Delivery::new(mailbox.clone()).take(At::Tools).unwrap();
    mailbox.send(peer("new")).unwrap();
    assert_eq!(marks(&mut Delivery::new(mailbox), At::Tools), ["[some of this may be a repeat]"]);
}

#[test]
fn a_mark_neither_breaks_the_budget_nor_makes_a_message_too_large() {
    for budget in APPENDIX.len() + 30..APPENDIX.len() + 140 {
        let (mailbox, clock) = timed(Policy::default());
        let mut delivery =
            Delivery::new(mailbox.clone()).options(TakeOptions::new().budget(budget));
        (0..3).for_each(|_| _ = mailbox.send(peer("hi")).unwrap());
        clock.advance(MINUTE * 10);
        delivery.reset();
        while let [block] = delivery.take(At::Tools).unwrap().blocks() {
            assert!(block.text.len() < budget, "{} in {budget}", block.text);
            delivery.answered();
        }
        assert_eq!(counts(&mailbox), (0, 0, 3));
    }
}
