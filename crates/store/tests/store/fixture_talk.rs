//! The fixtures' mailbox with questions, answers, edits and attachments.

use std::time::Duration;

use drift_guard_core::store::{Placement, Reach};
use drift_guard_core::*;

use crate::fixture::open_named;
use crate::place::{Place, note};

pub const TALK: &str = "talk";

fn image() -> Attachment {
    // The fixtures hold too little of an image for `new`.
    let content = &b"\x89PNG\r\n\x1a\n\0"[..];
    Attachment::from_parts("shot.png".into(), "image/png".into(), 9, Some(content.into()), None)
}

fn log() -> Attachment {
    Attachment::new("test.log", "\x1b[31ma line\n".repeat(200)).unwrap()
}

fn options() -> TakeOptions {
    // The place's path must not get into the fixture.
    TakeOptions::new().lasting_budget(900).reach(Reach::Plain)
}

pub fn write(place: &Place) {
    let (mailbox, _) = open_named(place, TALK, Duration::ZERO);
    mailbox.send(note("read").with_attachment(image())).unwrap();
    let batch = mailbox.take_with(&options()).unwrap().unwrap();
    let block = batch.blocks().remove(0);
    batch
        .commit_recording(vec![Placement { conversation: "c".into(), anchor: "a".into(), block }])
        .unwrap();

    let question = mailbox.ask(Message::new(TALK, "to myself?")).unwrap();
    mailbox.reply(question.seq(), Message::new(TALK, "yes").with_attachment(log())).unwrap();
    let from_user = |text: &str| Message::new("ana", text).with_kind(Kind::User);
    for message in [
        from_user("old").with_key("k"),
        from_user("typo"),
        from_user("new").with_key("k"),
        note("no"),
    ] {
        mailbox.send(message).unwrap();
    }
    assert!(
        mailbox.edit(Seq(5), "edited").unwrap().is_done()
            && mailbox.cancel(Seq(7)).unwrap().is_done()
    );
}

pub fn check(place: &Place) {
    let (mailbox, _) = open_named(place, TALK, Duration::ZERO);
    let line = |it: Logged| {
        format!(
            "{} {} {} {} {}",
            it.text().unwrap_or("-"),
            it.fate,
            it.hops,
            it.is_question,
            it.was_edited
        )
    };
    assert_eq!(
        mailbox.log(&LogQuery::new()).unwrap().into_iter().map(line).collect::<Vec<_>>(),
        [
            "read delivered 1 false false",
            "to myself? delivered 2 true false",
            "yes pending 2 false false",
            "old superseded 1 false false",
            "edited pending 1 false true",
            "new pending 1 false false",
            "- cancelled 1 false false",
        ]
    );
    assert_eq!(mailbox.placements("c").unwrap()[0].block.images[0].attachment, image());
    assert_eq!(mailbox.status().unwrap().reader_limit, Some(900));

    // The user's update has kept its place, and only it fits.
    let batch = mailbox.take_with(&TakeOptions::new().budget(85)).unwrap().unwrap();
    assert!(batch.entries().map(|entry| entry.message.text()).eq(["new"]));
    batch.commit().unwrap();
    let blocks = mailbox.take_with(&options()).unwrap().unwrap().blocks();
    assert!(blocks[0].text.contains("drift-guard show talk 3]\n    a line\n"), "{blocks:?}");
    let asked = mailbox.question(Seq(2)).unwrap().wait(Some(Duration::ZERO)).unwrap();
    let Asked::Answered(answer) = asked else { panic!("{asked:?}") };
    assert_eq!(answer.commit().unwrap().message.attachments(), [log()]);
}
