//! Sharing a store with a later release, which writes fields, words and records that this one does
//! not know.

use std::time::Duration;

use drift_guard_core::report::Report;
use drift_guard_core::store::Placement;
use drift_guard_core::{Eviction, Fate, Kind, Overflow, Policy, Presence, Seq, Site, TakeOptions};
use serde_json::{Value, json};

use crate::fixture::{self, SECOND, TROUBLED, open, open_named};
use crate::place::{Place, note, on_every_store, pending_texts};
use crate::records;

const LEASE: Duration = Duration::from_secs(60);
const NONE: [&str; 0] = [];

on_every_store! {
    the_root_keeps_unknown_fields,
    a_message_keeps_unknown_fields_wherever_it_goes,
    blocks_keep_unknown_fields,
    an_unknown_word_has_a_safe_stand_in_and_is_kept,
    an_unknown_record_stays_until_its_mailbox_goes,
}

/// Writes the fixture, and changes each of its records.
fn write_changed(place: &Place, change: impl Fn(&mut Value)) {
    fixture::write(place);
    for mailbox in ["coder", TROUBLED] {
        for (key, mut value) in records::all(place, mailbox) {
            change(&mut value);
            records::put(place, mailbox, &key, &value);
        }
    }
}

/// Adds a field to every object, at any depth. An entry's says whose it is.
fn add_fields(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(add_fields),
        Value::Object(fields) => {
            fields.values_mut().for_each(add_fields);
            fields.insert("later".into(), json!([u64::MAX, fields.get("seq")]));
        }
        _ => {}
    }
}

/// The paths of the objects that lack their added field, without those inside them.
fn without_field(value: &Value) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) if value["later"] == json!([u64::MAX, fields.get("seq")]) => {
            fields.iter().map(|(name, field)| (name.clone(), field)).collect()
        }
        Value::Object(_) => return vec![String::new()],
        Value::Array(items) => (0..).map(|at: u8| at.to_string()).zip(items).collect(),
        _ => Vec::new(),
    };
    let paths = children.iter().flat_map(|(name, child)| {
        without_field(child).into_iter().map(move |path| format!("/{name}{path}"))
    });
    paths.collect()
}

/// The records of one kind, as a list.
fn stored(place: &Place, mailbox: &str, kind: u8) -> Value {
    let records = records::all(place, mailbox).into_iter().filter(|(key, _)| key[0] == kind);
    let records: Vec<Value> = records.map(|(_, value)| value).collect();
    assert!(!records.is_empty(), "there is no record of kind {}", char::from(kind));
    records.into()
}

fn the_root_keeps_unknown_fields(place: &Place) {
    write_changed(place, add_fields);
    fixture::look(place);
    let lost = |mailbox| without_field(&stored(place, mailbox, b'n')[0]);
    for name in ["coder", TROUBLED] {
        let (mailbox, _) = open_named(place, name, SECOND);
        // The second could start from the root that this thread has just saved.
        (0..2).for_each(|n| assert!(mailbox.send(note(n)).is_ok()));
        assert_eq!(lost(name), NONE);
    }

    let (mailbox, _) = open(place, 30 * SECOND);
    mailbox.update_presence(|known| known.cloned()).unwrap();
    assert_eq!(lost("coder"), NONE);
    mailbox.update_presence(|_| Some(Presence::new("gemini", 7))).unwrap();
    assert_eq!(lost("coder"), ["/head/presence"], "another agent inherits nothing");

    // By the real clock, the lease is over.
    let taker = place.mailbox_with(Policy::default().with_history(7));
    let _batch = taker.take().unwrap().unwrap();
    assert_eq!(taker.status().unwrap().policy.history, 7);
    let mut new = lost("coder");
    new.sort();
    assert_eq!(new, ["/head/flight", "/head/presence"], "nor does another batch");
}

fn a_message_keeps_unknown_fields_wherever_it_goes(place: &Place) {
    write_changed(place, add_fields);
    let lost = |kind| without_field(&stored(place, "coder", kind));
    let (mailbox, _) = open(place, SECOND + LEASE);
    mailbox.send(note("new")).unwrap();
    // The one that was in flight, four others, and last the new one.
    assert_eq!(mailbox.pending().unwrap(), 6);
    assert_eq!(lost(b'm'), ["/5"]);
    assert_eq!(without_field(&stored(place, "coder", b's')[0]), NONE);

    let batch = mailbox.take().unwrap().unwrap();
    let flight = &stored(place, "coder", b'b')[0];
    let new = flight.as_array().unwrap().iter().position(|it| it["seq"] == 12).unwrap();
    assert_eq!((batch.len(), without_field(flight)), (6, vec![format!("/{new}")]));
    drop(batch);
    let loan = mailbox.hand_back().unwrap();
    assert_eq!(lost(b'a'), ["/0/5"]);
    drop(loan);
    mailbox.flush().unwrap();
    assert_eq!(lost(b'm'), ["/5"]);

    // "lent" and "parked" come back, and are refused until the first is given up.
    let (troubled, _) = open_named(place, TROUBLED, LEASE);
    for _ in 0..8 {
        troubled.report(match troubled.take_with(&TakeOptions::new().reported(false)).unwrap() {
            Some(batch) => Report::Refused(batch.detach(), Site::PendingUser, "no".into()),
            None => Report::AnsweredWithoutMail,
        });
    }
    assert_eq!(troubled.undeliverable().unwrap().len(), 2);
    assert_eq!(without_field(&stored(place, TROUBLED, b'q')), NONE);
}

fn blocks_keep_unknown_fields(place: &Place) {
    write_changed(place, add_fields);
    let (mailbox, _) = open(place, SECOND + LEASE);
    let batch = mailbox.take().unwrap().unwrap();
    let block = batch.blocks().remove(0);
    let placement = Placement { conversation: "chat".into(), anchor: "call-2".into(), block };
    batch.commit_recording(vec![placement]).unwrap();
    mailbox.reanchor_placements("chat", &[("call-1".into(), "moved".into())]).unwrap();
    let conversation = &stored(place, "coder", b'c')[0];
    assert_eq!(conversation["placements"][0]["anchor"], "moved");
    assert_eq!(without_field(conversation), ["/placements/1"]);
    assert_eq!(without_field(&stored(place, "coder", b'f')[0]), NONE);

    let (troubled, _) = open_named(place, TROUBLED, Duration::ZERO);
    let mut parked = troubled.parked().unwrap().unwrap();
    parked.note = "turn 4".into();
    troubled.park(&parked, false).unwrap();
    let parked = &stored(place, TROUBLED, b'p')[0];
    assert!(parked["note"] == "turn 4" && without_field(parked).is_empty(), "{parked}");
}

fn an_unknown_word_has_a_safe_stand_in_and_is_kept(place: &Place) {
    let words = [
        ("overflow", "fair"),
        ("kind", "user"),
        ("site", "tool_result_appendix"),
        ("site", "pending_user"),
        ("next", "batch"),
        ("fate", "returned"),
        ("reason", "too_large"),
    ];
    write_changed(place, |record| {
        let text = words.iter().fold(record.to_string(), |text, (name, word)| {
            text.replace(&format!(r#""{name}":"{word}""#), &format!(r#""{name}":"later""#))
        });
        *record = text.parse().unwrap();
    });
    let (mailbox, _) = open(place, 3000 * SECOND);
    assert_eq!(mailbox.status().unwrap().policy.overflow, Overflow::Fair);
    assert_eq!(mailbox.placements("chat").unwrap()[0].block.site, Site::ToolResultAppendix);
    let fates = [1, 2].map(|seq| mailbox.fate(Seq(seq)).unwrap());
    assert_eq!(fates, [None, Some(Fate::Evicted(Eviction::Overflow))]);
    let batch = mailbox.take().unwrap().unwrap();
    assert!(batch.len() == 5 && batch.entries().all(|it| it.message.kind() != Kind::User));
    open_named(place, TROUBLED, Duration::ZERO).0.send(note("more")).unwrap();

    let count = |mailbox, kind| stored(place, mailbox, kind).to_string().matches("later").count();
    assert_eq!([b'n', b'b', b'c'].map(|kind| count("coder", kind)), [1, 1, 1]);
    let trial = &stored(place, TROUBLED, b'n')[0]["head"]["trial"];
    assert_eq!(trial["next"], "later");

    // A word that this release sets wins.
    place.mailbox_with(Policy::default().with_overflow(Overflow::Reject)).take().unwrap();
    assert_eq!(stored(place, "coder", b'n')[0]["policy"]["overflow"], "reject");
}

fn an_unknown_record_stays_until_its_mailbox_goes(place: &Place) {
    place.mailbox().send(note("first")).unwrap();
    let kinds = *b"Agovz";
    kinds.iter().for_each(|&kind| records::put(place, "coder", &[kind, 1], &json!({"at": 1})));
    let mailbox = place.mailbox();
    mailbox.take().unwrap().unwrap().commit().unwrap();
    mailbox.send(note("second")).unwrap();
    assert_eq!(pending_texts(&mailbox), ["second"]);
    assert!(kinds.iter().all(|&kind| stored(place, "coder", kind) == json!([{"at": 1}])));
    drift_guard_core::Registry::with_builder(place.builder(), 1).unwrap().end("coder").unwrap();
    assert!(records::all(place, "coder").is_empty());
}
