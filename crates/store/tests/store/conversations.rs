//! Questions, broadcasts, cancels, the log and attachments, between handles that share only a store.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use drift_guard_core::store::Placement;
use drift_guard_core::*;

use crate::child::Process;
use crate::place::{Place, mailbox, note, on_every_store};
use crate::records;

const PATIENCE: Option<Duration> = Some(Duration::from_secs(120));
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01";

on_every_store! {
    each_of_many_open_questions_gets_its_own_answer,
    an_answer_outlasts_its_asker_and_not_its_mailbox,
    two_agents_that_ask_each_other_both_go_on,
    hops_are_counted_across_handles,
    a_broadcast_reaches_the_mailboxes_that_exist,
    against_another_process_a_cancel_or_an_edit_tells_the_truth,
    the_log_has_every_message_and_its_times,
    attachments_are_kept_apart_and_bounded,
    a_block_is_put_back_with_its_image,
}

fn open(place: &Place, name: &str) -> Mailbox {
    place.builder().open(name).unwrap()
}

fn answer_of(question: &Question) -> String {
    match question.wait(PATIENCE).unwrap() {
        Asked::Answered(answer) => answer.commit().unwrap().message.text().into(),
        other => panic!("{other:?}"),
    }
}

fn each_of_many_open_questions_gets_its_own_answer(place: &Place) {
    let (asking, api) = (open(place, "api"), open(place, "api"));
    let questions: Vec<_> =
        (0..6).map(|n| asking.ask(Message::new("web", n.to_string())).unwrap()).collect();
    open(place, "web").send(note("other mail")).unwrap();
    std::thread::scope(|scope| {
        for (n, question) in questions.iter().enumerate() {
            scope.spawn(move || assert_eq!(answer_of(question), format!("re {n}")));
        }
        for entry in api.peek(9).unwrap().into_iter().rev() {
            api.reply(entry.seq, Message::new("api", format!("re {}", entry.message.text())))
                .unwrap();
        }
    });
    assert_eq!(open(place, "web").drain().unwrap(), [note("other mail")]);
}

fn an_answer_outlasts_its_asker_and_not_its_mailbox(place: &Place) {
    let ask = || open(place, "api").ask(Message::new("web", "frozen?").with_id("q")).unwrap();
    assert!(matches!(ask().wait(Some(Duration::ZERO)).unwrap(), Asked::TimedOut));
    assert!(!open(place, "web").exists().unwrap());
    open(place, "api").reply(Seq(1), Message::new("api", "yes")).unwrap();
    let old = ask();
    assert_eq!(answer_of(&old), "yes");

    Registry::with_builder(place.builder(), 9).unwrap().end("api").unwrap();
    let new = ask();
    assert_eq!(new.seq(), old.seq());
    assert!(matches!(new.wait(Some(Duration::ZERO)).unwrap(), Asked::TimedOut));
}

fn two_agents_that_ask_each_other_both_go_on(place: &Place) {
    let agent = |me: &str, other: &str| {
        let (question, own) =
            (open(place, other).ask(Message::new(me, "you first")).unwrap(), open(place, me));
        let outcome = question.wait(PATIENCE).unwrap();
        assert!(matches!(outcome, Asked::AskedBack(Seq(1))), "{outcome:?}");
        (question, own)
    };
    let both = std::thread::scope(|scope| {
        [scope.spawn(|| agent("a", "b")), scope.spawn(|| agent("b", "a"))]
            .map(|it| it.join().unwrap())
    });
    both.iter().for_each(|(_, own)| {
        assert!(own.reply(Seq(1), Message::new(own.name(), own.name())).is_ok())
    });
    assert_eq!(both.map(|(question, _)| answer_of(&question)), ["b", "a"]);
}

fn hops_are_counted_across_handles(place: &Place) {
    let names = ["a", "b", "c"].into_iter().cycle();
    let (mut told, mut batches) = (Vec::new(), Vec::new());
    for (from, to) in names.clone().zip(names.skip(1)).take(14) {
        let posted = open(place, to).post(Message::new(from, "thanks")).unwrap();
        // A coding agent answers its mail before its hook can confirm it.
        batches.drain(..).for_each(|batch: Batch| assert!(batch.commit().is_ok()));
        batches.extend(open(place, to).take().unwrap());
        assert_eq!(
            batches[0].blocks()[0].text.contains("looks like a loop"),
            posted.looks_like_loop
        );
        told.push(posted.looks_like_loop);
    }
    assert_eq!(told.iter().position(|told| *told), Some(12));
}

fn a_broadcast_reaches_the_mailboxes_that_exist(place: &Place) {
    ["team", "team-a", "team-b", "tean"]
        .iter()
        .for_each(|it| assert!(open(place, it).take().is_ok()));
    let (boxes, message) =
        (Registry::with_builder(place.builder(), 1).unwrap(), note("main moved").with_id("m"));
    for sent in [Sent::Queued(Seq(1)), Sent::Duplicate(Seq(1))] {
        let answers = boxes.broadcast(&["team-*"], &message).unwrap().into_iter();
        assert!(
            answers
                .map(|(name, it)| (name, it.unwrap().sent))
                .eq([("team-a".into(), sent), ("team-b".into(), sent)])
        );
    }
    assert!(boxes.broadcast_to(["gone".into()], &message).unwrap()[0].1.is_err());
    assert_eq!(boxes.names().unwrap().len(), 4);
}

/// Writes each text that it reads to a file.
pub fn take_until_closed(url: &str, directory: &str) {
    let (mailbox, mut read) = (mailbox(url), String::new());
    while mailbox.wait(None).unwrap() == Waited::Mail {
        if let Some(batch) = mailbox.take().unwrap() {
            read.extend(batch.entries().map(|entry| format!("{}\n", entry.message.text())));
            batch.commit().unwrap();
        }
    }
    fs::write(Path::new(directory).join("read"), read).unwrap();
}

fn against_another_process_a_cancel_or_an_edit_tells_the_truth(place: &Place) {
    let directory = place.directory.path();
    let taker = Process::start(&["take-slowly", &place.url, directory.to_str().unwrap()]);
    let (sender, mut expected, mut outcomes) = (place.mailbox(), String::new(), [[0; 2]; 2]);
    // The pause follows the point at which the taker wins as often as it loses.
    let (mut pause, mut n) = (Duration::from_millis(1), 0);
    while outcomes.iter().flatten().any(|count| *count < 5) {
        let (seq, edits) = (sender.send(note(n)).unwrap().seq(), n % 4 < 2);
        std::thread::sleep(pause);
        let is_done =
            if edits { sender.edit(seq, "edited") } else { sender.cancel(seq) }.unwrap().is_done();
        expected += &match (is_done, edits) {
            (false, _) => format!("{n}\n"),
            (true, true) => "edited\n".into(),
            (true, false) => String::new(),
        };
        sender.wait_for_fate(seq, PATIENCE).unwrap();
        outcomes[usize::from(edits)][usize::from(is_done)] += 1;
        pause = if is_done { pause * 3 / 2 + Duration::from_micros(50) } else { pause / 2 };
        n += 1;
    }
    sender.close().unwrap();
    taker.succeeds();
    assert_eq!(fs::read_to_string(directory.join("read")).unwrap(), expected);
}

fn the_log_has_every_message_and_its_times(place: &Place) {
    let clock = Arc::new(ManualClock::default());
    let builder =
        place.builder().clock(clock.clone()).policy(Policy::default().with_log_bytes(100));
    let boxes = Registry::with_builder(builder, 9).unwrap();
    for (from, to, text) in
        [("pm", "b", "one"), ("ci", "a", "two"), ("pm", "b", "three"), ("pm", "a", "four")]
    {
        boxes.get(to).unwrap().send(Message::new(from, text)).unwrap();
        clock.advance(Duration::from_millis(10));
    }
    boxes.get("b").unwrap().take().unwrap().unwrap().commit().unwrap();
    assert!(boxes.get("a").unwrap().cancel(Seq(1)).unwrap().is_done());
    let lines = |query| -> Vec<String> {
        let log = Registry::with_builder(place.builder(), 9).unwrap().log(&query).unwrap().messages;
        let line = |it: Logged| {
            format!(
                "{} {}>{} {:?} {} {:?}",
                it.at.unwrap().as_millis(),
                it.sender,
                it.agent,
                it.text(),
                it.fate,
                it.read_at().map(Timestamp::as_millis)
            )
        };
        log.into_iter().map(line).collect()
    };
    let all = [
        "1 pm>b None delivered Some(41)",
        "11 ci>a None cancelled None",
        "21 pm>b Some(\"three\") delivered Some(41)",
        "31 pm>a Some(\"four\") pending None",
    ];
    assert_eq!(lines(LogQuery::new()), all);
    let [since, until] = [11, 31].map(Timestamp::from_millis);
    assert_eq!(lines(LogQuery::new().since(since).until(until)), all[1..3]);
    assert_eq!(lines(LogQuery::new().sender("pm").last(2)), all[2..]);
}

fn attachments_are_kept_apart_and_bounded(place: &Place) {
    let log =
        [&b"\xa9\x1b[31m"[..], "a line of a test's log\n".repeat(230_000).as_bytes()].concat();
    let message = note("red").with_attachment(Attachment::new("test.log", &log).unwrap());
    let policy = Policy::default().with_attachment_bytes(8 << 20);
    for seq in [1, 2].map(Seq) {
        place.mailbox_with(policy.clone()).send(message.clone()).unwrap();
        assert!(place.mailbox().status().unwrap().bytes < 8192);
        place.mailbox().take().unwrap().unwrap().commit().unwrap();
        assert!(place.mailbox().attachments(seq).unwrap() == message.attachments());
    }
    assert_eq!(records::all(place, "coder").keys().filter(|key| key[0] == b'z').count(), 1);

    let small = note("shot").with_attachment(Attachment::new("a.png", PNG).unwrap());
    place.mailbox().send(small.clone()).unwrap();
    assert_eq!(place.mailbox().salvage().unwrap().entries[0].message, small);
    assert_eq!(place.mailbox().drain().unwrap(), [small]);
}

fn a_block_is_put_back_with_its_image(place: &Place) {
    place
        .mailbox()
        .send(note("shot").with_attachment(Attachment::new("a.png", PNG).unwrap()))
        .unwrap();
    let batch = place.mailbox().take().unwrap().unwrap();
    let placement =
        Placement { conversation: "c".into(), anchor: "a".into(), block: batch.blocks().remove(0) };
    batch.commit_recording(vec![placement.clone()]).unwrap();
    assert_eq!(placement.block.images.len(), 1);
    assert_eq!(place.mailbox().placements("c").unwrap(), [placement]);
}
