//! What `user_mail` and `look_alikes` add to format 2. The other fixtures have none of it.

use drift_guard_core::store::Placement;
use drift_guard_core::{Kind, LookAlikes, Message, Policy, UserMail};
use serde_json::json;

use crate::fixture::path;
use crate::place::{Place, note, on_every_store};
use crate::records;

const FIXTURE: &str = "v2-settings.db";
const PEERS: &str = "[drift-guard site=tool_result_appendix]\n- from ci: hi";

on_every_store! {
    the_settings_reach_a_handle_that_has_no_policy,
    the_defaults_write_no_new_field,
    an_unknown_choice_reads_as_the_default_and_is_kept,
}

fn opted_in() -> Policy {
    Policy::default().with_user_mail(UserMail::Bare).with_look_alikes(LookAlikes::Remove)
}

fn write(place: &Place, policy: Policy) {
    let mailbox = place.builder().policy(policy).open("coder").unwrap();
    mailbox.send(Message::new("ci", "hi")).unwrap();
    mailbox.send(Message::new("ada", "yes").with_kind(Kind::User)).unwrap();
    let batch = mailbox.take().unwrap().unwrap();
    let block = batch.blocks().remove(1);
    let placement = Placement { conversation: "chat".into(), anchor: "call-1".into(), block };
    batch.commit_recording(vec![placement]).unwrap();
    if mailbox.removes_look_alikes() {
        mailbox.note_look_alikes(&[70, 80]);
        mailbox.flush().unwrap();
    }
}

fn check(place: &Place) {
    let mailbox = place.builder().open("coder").unwrap();
    let status = mailbox.status().unwrap();
    assert_eq!((status.policy, status.counters.look_alikes_removed), (opted_in(), 2));
    assert!(mailbox.removes_look_alikes());
    assert_eq!(mailbox.real_blocks().length_at_start_of(PEERS), Some(PEERS.len()));
    let block = mailbox.placements("chat").unwrap().remove(0).block;
    assert_eq!((&*block.text, block.bare), ("yes", true));
}

fn the_settings_reach_a_handle_that_has_no_policy(place: &Place) {
    write(place, opted_in());
    check(place);
}

fn the_defaults_write_no_new_field(place: &Place) {
    write(place, Policy::default());
    let stored = json!(Vec::from_iter(records::all(place, "coder").into_values())).to_string();
    for field in ["user_mail", "look_alikes", "real_blocks", "bare"] {
        assert!(!stored.contains(field), "{stored}");
    }
}

fn an_unknown_choice_reads_as_the_default_and_is_kept(place: &Place) {
    write(place, opted_in());
    for (key, value) in records::all(place, "coder") {
        let later = value.to_string().replace(r#""user_mail":"bare""#, r#""user_mail":"later""#);
        records::put(place, "coder", &key, &serde_json::from_str(&later).unwrap());
    }
    let mailbox = place.builder().open("coder").unwrap();
    mailbox.send(note("more")).unwrap();
    assert_eq!(mailbox.status().unwrap().policy.user_mail, UserMail::Block);
    let kept = records::all(place, "coder").into_values();
    assert!(json!(Vec::from_iter(kept)).to_string().contains(r#""user_mail":"later""#));
}

#[test]
fn the_fixture_opens_whole() {
    let place = Place::sqlite();
    std::fs::copy(path(FIXTURE), place.path()).unwrap();
    check(&place);
}

#[test]
#[ignore = "rewrites a fixture of format 2; once a format is released, its fixtures must not change"]
fn regenerate_sqlite() {
    let place = Place::sqlite();
    write(&place, opted_in());
    let connection = rusqlite::Connection::open(place.path()).unwrap();
    connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    std::fs::copy(place.path(), path(FIXTURE)).unwrap();
}
