//! Under `fair` the user goes first, and nobody waits for ever.

use std::collections::BTreeSet;

use drift_guard_core::*;

use super::{deliver, refusal, send};

fn from_user(text: &str) -> Message {
    Message::new("ana", text).with_kind(Kind::User)
}

#[test]
fn the_user_is_chosen_before_urgent_peers() {
    let mailbox = Mailbox::default();
    for n in 0..20 {
        mailbox.send(Message::new(format!("w{n}"), "r".repeat(3000)).with_urgent(true)).unwrap();
    }
    mailbox.send(from_user("STOP")).unwrap();
    assert!(deliver(&mailbox).contains(&"STOP".into()));
}

#[test]
fn peers_make_room_for_the_user_and_never_take_it_back() {
    let mailbox = Mailbox::new(Policy::default().with_max_messages(4)).unwrap();
    (0..4).for_each(|n| _ = send(&mailbox, &format!("w{n}"), "hello"));
    let seqs = ["a", "b", "c"].map(|text| mailbox.send(from_user(text)).unwrap().seq());
    assert_eq!((mailbox.pending().unwrap(), mailbox.status().unwrap().counters.evicted), (4, 3));
    // Not even under the user's own name and key.
    let keyed = mailbox.send(from_user("d").with_key("k")).unwrap().seq();
    refusal(mailbox.send(Message::new("ana", "mine").with_key("k")));
    assert!(
        seqs.into_iter()
            .chain([keyed])
            .all(|seq| mailbox.fate(seq).unwrap() == Some(Fate::Pending))
    );
    assert!(matches!(refusal(mailbox.send(from_user("e"))), Refusal::OverShare { .. }));
}

#[test]
fn the_user_gets_in_while_a_batch_holds_the_whole_mailbox() {
    let mailbox = Mailbox::new(Policy::default().with_max_messages(2)).unwrap();
    ["a", "b"].iter().for_each(|text| _ = send(&mailbox, "ci", text));
    let batch = mailbox.take().unwrap().unwrap();
    mailbox.send(from_user("STOP")).unwrap();
    drop(batch);
    assert_eq!(deliver(&mailbox), ["a", "b", "STOP"]);
}

#[test]
fn ordinary_mail_waits_behind_urgent_mail_for_three_boundaries() {
    let mailbox = Mailbox::default();
    send(&mailbox, "pm", &"o".repeat(3000));
    let has_ordinary = [(); 4].map(|()| {
        for _ in 0..2 {
            mailbox.send(Message::new("pager", "u".repeat(4000)).with_urgent(true)).unwrap();
        }
        // A request that fails is no boundary.
        drop(mailbox.take().unwrap());
        deliver(&mailbox).iter().any(|text| text.starts_with('o'))
    });
    assert_eq!(has_ordinary, [false, false, false, true]);
}

#[test]
fn an_update_keeps_its_place_in_line() {
    let (mailbox, mut heard) = (Mailbox::default(), BTreeSet::new());
    for _ in 0..2 {
        for job in 0..12 {
            let update = Message::new("ci", format!("{job:02}").repeat(500));
            mailbox.send(update.with_key(job.to_string())).unwrap();
        }
        heard.extend(deliver(&mailbox));
    }
    assert_eq!(heard.len(), 12);
}
