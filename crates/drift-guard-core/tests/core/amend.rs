//! Cancel and edit. The reference model has their races with leases and limits.

use std::time::Duration;

use drift_guard_core::report::{Report, Resumed};
use drift_guard_core::*;

use super::{deliver, send, with_clock};

fn may_have_been_read(amended: Result<Amended>) -> bool {
    matches!(amended.unwrap(), Amended::Done { may_have_been_read: true, .. })
}

#[test]
fn an_edit_keeps_the_number_and_the_place_and_is_an_event() {
    let mailbox = Mailbox::default();
    let [first, _] = ["prod", "later"].map(|text| send(&mailbox, "pm", text).seq());
    let mut events = mailbox.events(None).unwrap();
    assert!(mailbox.edit(first, "staging").unwrap().is_done());
    let event = events.next(None).unwrap().unwrap();
    assert_eq!((event.seq, event.fate, event.edited), (first, Fate::Pending, true));
    assert_eq!(deliver(&mailbox), ["staging", "later"]);
    let logged = mailbox.logged(first).unwrap().unwrap();
    assert_eq!((logged.text(), logged.was_edited), (Some("staging"), true));
}

#[test]
fn a_cancel_erases_the_text_and_the_files_and_a_resend_stays_cancelled() {
    let mailbox = Mailbox::default();
    let secret = Message::new("pm", "hunter2")
        .with_id("1")
        .with_attachment(Attachment::new("a", "b").unwrap());
    let seq = mailbox.send(secret.clone()).unwrap().seq();
    assert!(mailbox.cancel(seq).unwrap().is_done());
    assert_eq!((mailbox.message(seq).unwrap(), mailbox.attachments(seq).unwrap()), (None, vec![]));
    assert_eq!(mailbox.send(secret).unwrap(), Sent::Duplicate(seq));
    assert_eq!(mailbox.cancel(seq).unwrap(), Amended::TooLate(Fate::Cancelled));
    assert!(mailbox.take().unwrap().is_none());
}

#[test]
fn a_bad_number_or_text_changes_nothing() {
    let mailbox = Mailbox::default();
    let seq = send(&mailbox, "pm", "kept").seq();
    let error = mailbox.cancel(Seq(9)).unwrap_err().to_string();
    assert!(error.contains("has no message 9 (its latest is 1)"), "{error}");
    assert!(matches!(mailbox.edit(seq, " "), Err(Error::Invalid { field: "text", .. })));
    assert!(matches!(
        mailbox.edit(seq, &"x".repeat(9000)),
        Err(Error::Refused(Refusal::TooLarge { .. }))
    ));
    assert_eq!(deliver(&mailbox), ["kept"]);
}

#[test]
fn the_caller_is_told_if_a_model_may_have_read_the_old_text() {
    let (mailbox, clock) = with_clock(Policy::default());
    let seq = send(&mailbox, "pm", "one").seq();
    drop(mailbox.take().unwrap());
    assert!(!may_have_been_read(mailbox.edit(seq, "two")));

    mailbox.report(Report::InDoubt(mailbox.take().unwrap().unwrap().detach()));
    assert!(may_have_been_read(mailbox.edit(seq, "three")));

    let slow = mailbox.take().unwrap().unwrap();
    clock.advance(Duration::from_secs(61));
    assert!(may_have_been_read(mailbox.edit(seq, "four")));
    // Neither a retry nor a late commit of the old text stands for the new.
    assert_eq!(mailbox.retake(&slow.receipt(), &TakeOptions::new()).unwrap().0, Resumed::Unread);
    assert_eq!(slow.commit().unwrap().delivered, 0);
    assert_eq!(deliver(&mailbox), ["four"]);
}
