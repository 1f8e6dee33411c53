//! Agents that acknowledge each other are told so.

use drift_guard_core::*;

use super::{deliver, read};

/// Passes an acknowledgement round until an agent is told of a loop, and returns how many were sent.
fn acknowledge(boxes: &Registry, names: &[&str]) -> u32 {
    let pairs = names.iter().cycle().zip(names.iter().cycle().skip(1));
    for (sent, (from, to)) in (1..100).zip(pairs) {
        let to = boxes.get(to).unwrap();
        let posted = to.post(Message::new(*from, "thanks")).unwrap();
        assert_eq!(posted.hops, sent);
        assert_eq!(to.wait(None).unwrap(), Waited::Mail);
        assert_eq!(read(&to).contains("looks like a loop"), posted.looks_like_loop);
        if posted.loop_note().is_some() {
            return sent;
        }
    }
    panic!("nobody was told");
}

#[test]
fn two_and_three_agents_are_told_past_max_hops() {
    assert_eq!(acknowledge(&Registry::default(), &["a", "b"]), 13);
    assert_eq!(acknowledge(&Registry::default(), &["a", "b", "c"]), 13);
    assert_eq!(
        acknowledge(&Registry::new(Policy::default().with_max_hops(2)).unwrap(), &["a", "b"]),
        3
    );
}

#[test]
fn the_count_starts_again_when_the_user_speaks_and_not_at_a_wake() {
    let boxes = Registry::new(Policy::default().with_leftover(Leftover::Wake)).unwrap();
    let (a, b) = (boxes.get("a").unwrap(), boxes.get("b").unwrap());
    let prompt = || drop(a.take_with(&TakeOptions::new().reported(true)).unwrap());
    let next_hops = |speak: &dyn Fn()| {
        a.send(Message::new("ci", "hello")).unwrap();
        deliver(&a);
        speak();
        b.post(Message::new("a", "hello")).unwrap().hops
    };
    assert_eq!(next_hops(&|| ()), 2);
    assert_eq!(next_hops(&prompt), 1);
    assert_eq!(next_hops(&|| a.user_spoke().unwrap()), 1);
    let mail = |kind| assert!(a.send(Message::new("ana", "go on").with_kind(kind)).is_ok());
    assert_eq!(next_hops(&|| (mail(Kind::User), drop(deliver(&a))).0), 1);

    b.send(Message::new("ci", "hello")).unwrap();
    deliver(&b);
    let hops_read = a.post(Message::new("b", "hello")).unwrap().hops;
    let wake = || {
        mail(Kind::Peer);
        assert!(a.claim_wake().unwrap());
        prompt();
    };
    assert_eq!(next_hops(&wake), hops_read + 1);
}
